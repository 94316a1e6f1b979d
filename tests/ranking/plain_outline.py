"""The `outline` matcher in plain NumPy and double precision, for the kernel to be checked against."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import polynomial

from logoseek.indexer import outline as stored
from logoseek.query.kernels import outline_evidence as names
from logoseek.query.kernels.outline import AFFINE_DAMPING, ANGLE_REACH, BEND_DAMPING, COARSE, FINE, MEDIUM

IN_X = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [-1 / 6, 0, 2, 0], [0, -1.2, 0, 8]])
"""Multiples of Legendre's polynomials on the range from -1/2 to 1/2."""
DEGREES = [(0, 0, 1), (1, 0, 1), (0, 1, 1), (2, 0, 1), (1, 1, 2), (0, 2, 1), (3, 0, 1), (2, 1, 3), (1, 2, 3), (0, 3, 1)]
BASIS = np.stack([factor * np.outer(IN_X[in_x], IN_X[in_y]) for in_x, in_y, factor in DEGREES], axis=-1)


@dataclass(frozen=True)
class Points:
    at: np.ndarray
    normals: np.ndarray
    mass: np.ndarray
    bend: np.ndarray

    def __getitem__(self, some):
        return Points(self.at[some], self.normals[some], self.mass[some], self.bend[some])

    def mapped(self, at, jacobians):
        """Normals move by the inverse transpose."""
        normals = np.einsum("...ji,...j->...i", np.linalg.inv(jacobians), self.normals)
        return replace(self, at=at, normals=normals / np.linalg.norm(normals, axis=1, keepdims=True))

    def scaled(self, factors):
        return self.mapped(self.at * factors, np.diag(factors * np.ones(2)))

    def warped(self, warp):
        coefficients = BASIS @ warp
        slopes = [polynomial.polyval2d(*self.at.T, polynomial.polyder(coefficients, axis=axis)) for axis in (0, 1)]
        return self.mapped(polynomial.polyval2d(*self.at.T, coefficients).T, np.transpose(slopes, (2, 1, 0)))


def sides(row):
    return row[[stored.WIDTH_AT, stored.HEIGHT_AT]] / 255


def points(row):
    """In the part's unit frame."""
    x, y, angle, weight = row[stored.HEADER :].reshape(4, -1).astype(float)
    at = (np.column_stack([x, y]) - 127.5) / 256 * stored.OVERHANG * sides(row)
    normals = np.column_stack([np.cos(angle * np.pi / 128), np.sin(angle * np.pi / 128)])
    return Points(at, normals, weight // 16 / 15, weight % 16 / 15)


def extent(at, mass):
    """The middle and size on each axis: mostly those of the box, and partly those of the moments."""
    box = at[: len(at) // 4]
    mean = np.average(at, 0, mass)
    spread = np.sqrt(np.average((at - mean) ** 2, 0, mass))
    return 0.7 * (box.min(0) + box.max(0)) / 2 + 0.3 * mean, 0.7 * np.ptp(box, axis=0) + 0.3 * 3.3 * spread


def partners(query, mark, count, targets=None):
    """The first points of each set with their nearest in the other, by place and by direction modulo 180°."""
    places = [each.at @ [1, 1j] for each in (query, mark)]
    directions = [ANGLE_REACH * (each.normals @ [1, 1j]) ** 2 for each in (query, mark)]
    apart = np.abs(np.subtract.outer(*places)) ** 2 + np.abs(np.subtract.outer(*directions)) ** 2
    own = np.arange(count)
    return np.append(own, apart[:targets].argmin(0)[:count]), np.append(apart[:, :targets].argmin(1)[:count], own)


def offsets(query, mark):
    cosine = (query.normals * mark.normals).sum(1)
    normal = (mark.normals + np.copysign(1, cosine)[:, None] * query.normals) / 2
    offset = (mark.at - query.at) @ [1, 1j] * (normal @ [1, -1j])
    return normal, offset.real, np.abs(offset.imag), cosine


def align(source, mark, start, options):
    """The (10, 2) warp after rounds of reweighted, damped least squares; and the mean weight of the first round."""
    rounds, count, targets, _, most_terms = options[:5].astype(int)
    warp, fits = start.copy(), []
    for number, tolerance in enumerate(np.geomspace(*options[5:], rounds)):
        terms = min(most_terms, [3, 6, 6, 10][min(number, 3)])
        moved = source.warped(warp)
        q, m = partners(moved, mark, count, targets)
        normal, gap, slip, cosine = offsets(moved[q], mark[m])
        miss = gap**2 + 0.1 * slip**2 + 0.004 * (1 - cosine**2)
        weight = np.minimum(source.mass[q], mark.mass[m]) / (1 + miss / tolerance**2)
        design = np.einsum("p,tp,pa->pta", weight, polynomial.polyval2d(*source.at[q].T, BASIS)[:terms], normal)
        damping = np.sqrt(count * np.repeat([AFFINE_DAMPING, BEND_DAMPING], [6, 2 * terms - 6]))
        left = np.vstack([design.reshape(len(q), -1), np.diag(damping)])
        right = np.append(weight * gap, damping * (start - warp)[:terms].ravel())
        warp[:terms] += np.linalg.lstsq(left, right)[0].reshape(-1, 2)
        fits.append(np.mean(weight**2))
    return warp, fits[0]


def explained(row, own, inside, miss, cosine):
    """One direction's evidence, by name."""

    def fit(tolerance, sharpness=2):
        return own.mass * cosine**sharpness / (1 + miss / (2 * tolerance**2)) ** 2

    fine, medium, coarse, mass = fit(FINE, 4), fit(MEDIUM), fit(COARSE), own.mass.mean()
    shares = {names.FIT_FINE: fine, names.FIT_MEDIUM: medium, names.FIT_COARSE: coarse}
    shares |= {names.INSIDE: own.mass * inside, names.BENT: own.mass * own.bend, names.PARALLEL: own.mass * cosine**2}
    found = {name: values.mean() / mass for name, values in shares.items()}
    for name, values in ((names.BEND_FINE, fine), (names.BEND_COARSE, coarse)):
        found[name] = (np.mean(own.bend * values) + 0.005) / (np.mean(own.bend * own.mass) + 0.01)
    quarters = ((own.at > 0) @ [1, 2] == np.arange(4)[:, None]) / len(medium)
    by_quarter = (quarters @ medium + 0.01 * found[names.FIT_MEDIUM]) / (quarters @ own.mass + 0.01)
    found |= dict(enumerate(sorted(by_quarter), names.QUARTERS))
    found |= {names.WEIGHT: mass, names.POLARITY: np.mean(medium * cosine) / (medium.mean() + 1e-3)}
    found[names.ASPECT] = np.ptp(np.log(sides(row)))
    for name in ("LENGTH", "SHARE", "PRIOR", "ROUGHNESS", "SIZE", "FILL"):
        found[getattr(names, name)] = row[getattr(stored, f"{name}_AT")] / 255
    return found


def geometry(transform):
    """The evidence on an affine map, from its singular value decomposition."""
    mirrored = np.linalg.det(transform[:, :2]) < 0
    left, stretches, right = np.linalg.svd(transform[:, :2] * [-1 if mirrored else 1, 1])
    turn = np.arccos(np.clip((left @ right)[0, 0], -1, 1))
    return {
        names.MIRRORED: mirrored,
        names.TURN: min(turn, 0.8),
        names.SLIGHT_TURN: min(turn, 0.1),
        names.SKEW: np.ptp(stretches) / stretches.sum(),
        names.LOG_SCALE: np.clip(np.log(stretches.mean()), -1, 1),
        names.SHIFT: min(np.linalg.norm(transform[:, 2]), 0.5),
    }


def compare(query_row, mark_row, pose, aligned, options):
    """The evidence, and the (2, 3) transform between the unit frames."""
    unit, pose = np.sqrt(sides(mark_row).prod()), pose.reshape(2, 3)
    source, mark = points(query_row).scaled(1 / sides(query_row)), points(mark_row).scaled(1 / unit)
    linear = pose[:, :2] * sides(query_row)
    scale, shift = 1 / unit, pose[:, 2] / unit
    if not aligned:
        (middle, size), (to_middle, to_size) = extent(source.at @ linear.T, source.mass), extent(mark.at, mark.mass)
        scale = to_size / size
        shift = to_middle - scale * middle
    warp, first_fit = align(source, mark, np.vstack([shift, linear.T * scale, np.zeros((7, 2))]), options)

    count, moved = int(options[3]), source.warped(warp)
    q, m = partners(moved, mark, count)
    _, gap, slip, cosine = offsets(moved[q], mark[m])
    length = np.exp(max(query_row[stored.LENGTH_AT], mark_row[stored.LENGTH_AT]) / stored.LENGTH_LEVELS)
    miss = gap**2 + np.maximum(slip - 0.7 * length / stored.POINTS, 0) ** 2 / 2
    in_mark = (np.abs(moved.at) < sides(mark_row) / unit / 2 + MEDIUM).all(1)
    in_query = (np.abs((mark.at - warp[0]) @ np.linalg.inv(warp[1:3])) < 0.52).all(1)
    there = explained(query_row, source[:count], in_mark[:count], miss[:count], cosine[:count])
    back = explained(mark_row, mark[:count], in_query[:count], miss[count:], cosine[count:])

    transform = unit * np.column_stack([warp[1:3].T / sides(query_row), warp[0]])
    found = there | {names.PER_DIRECTION + name: value for name, value in back.items()} | geometry(transform)
    found |= {names.FIRST_FIT: first_fit, names.BENDING: min(np.linalg.norm(warp[3:]), 0.5)}
    return np.array([found[name] for name in range(names.EVIDENCE_COUNT)]), transform
