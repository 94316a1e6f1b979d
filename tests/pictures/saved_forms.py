"""One mark, and the many ways in which people save it."""

import gzip
import io
import struct
import zlib

import numpy as np
import pypdfium2
from PIL import Image, ImageChops, ImageDraw, ImageOps, PngImagePlugin

SIDE = 240
NAVY, RED = (20, 40, 120), (210, 40, 30)
ARROW = [(20, 30), (150, 20), (150, 70), (85, 75), (140, 215), (75, 220), (30, 110)]
DISC = (150, 100, 220, 170)
SHAPES = '<polygon points="{}" {{}}/><circle cx="185" cy="135" r="35" {{}}/>'.format(
    " ".join(f"{x},{y}" for x, y in ARROW)
)
COLOURED_SHAPES = SHAPES.format(f'fill="rgb{NAVY}"', f'fill="rgb{RED}"')


def mark(arrow=NAVY, disc=RED, side=SIDE):
    """The mark on transparency. It has no symmetry, so a wrong turn shows."""
    fine = min(4 * side, 2400)
    image = Image.new("RGBA", (fine, fine))
    draw = ImageDraw.Draw(image)
    draw.polygon([(x * fine / SIDE, y * fine / SIDE) for x, y in ARROW], fill=arrow)
    draw.ellipse([edge * fine / SIDE for edge in DISC], fill=disc)
    return image.resize((side, side), Image.Resampling.BOX)


def on(ground, image=None):
    image = (mark() if image is None else image).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")


def clean(side=SIDE):
    return on("white", mark(side=side))


def placed(size, at, image=None, ground="white"):
    image = clean() if image is None else image
    page = Image.new(image.mode, size, ground)
    page.paste(image, at)
    return page


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def svg(body=COLOURED_SHAPES, size=f'width="{SIDE}" height="{SIDE}"', before=""):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"{before}<svg {spaces} {size}>{body}</svg>".encode()


def pdf_shapes(arrow=NAVY, disc=RED):
    colours = [" ".join(f"{c / 255:.3f}" for c in colour) for colour in (arrow, disc)]
    path = " ".join(f"{x} {SIDE - y} {'l' if n else 'm'}" for n, (x, y) in enumerate(ARROW))
    return f"{colours[0]} rg {path} f {colours[1]} RG 70 w 1 J 185 105 m 185.01 105 l S".encode()


def pdf(content=None, size=(SIDE, SIDE), page="", stream="", pages=1, extra=""):
    content = pdf_shapes() if content is None else content
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{'3 0 R ' * pages}]>>".encode(),
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size[0]} {size[1]}]/Contents 4 0 R{page}>>".encode(),
        f"<</Length {len(content)}{stream}>>\nstream\n".encode() + content + b"\nendstream",
        extra.encode() or b"null",
    ]
    data, table = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    return data + table + b"trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(data)


def long_pdf(pages):
    """Each page is as many points wide as its number, plus 240."""
    document, sheet = pypdfium2.PdfDocument.new(), pypdfium2.PdfDocument(pdf())
    for number in range(pages):
        document.import_pages(sheet)
        document[number].set_mediabox(0, 0, SIDE + number, SIDE)
    document.save(file := io.BytesIO())
    return file.getvalue()


def long_tiff(pages):
    image = bilevel()
    first, *rest = (placed((SIDE + number, SIDE), (0, 0), image, 1) for number in range(pages))
    return saved(first, "TIFF", save_all=True, append_images=rest, compression="group4")


def raw_png(width, height, depth, colour_type, rows=b"", transparent=None):
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))]
    chunks += [(b"tRNS", transparent)] if transparent else []
    chunks += [(b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body)) for name, body in chunks
    )


def turned(image, orientation, format, **options):
    """Stored sideways or mirrored, with the EXIF tag that puts it right."""
    undo = Image.Transpose
    steps = [undo.FLIP_LEFT_RIGHT, undo.ROTATE_180, undo.FLIP_TOP_BOTTOM, undo.TRANSPOSE]
    steps += [undo.ROTATE_90, undo.TRANSVERSE, undo.ROTATE_270]
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(image.transpose(steps[orientation - 2]), format, exif=exif, **options)


def hidden_noise(side=SIDE):
    pixels = np.array(mark(side=side))
    hidden = pixels[..., 3] == 0
    pixels[hidden, :3] = np.random.default_rng(0).integers(0, 256, (hidden.sum(), 3))
    return Image.fromarray(pixels)


def keyed_palette():
    image = clean().quantize(16)
    palette, ground = image.getpalette(), image.getpixel((0, 0))
    palette[3 * ground : 3 * ground + 3] = NAVY
    image.putpalette(palette)
    image.info["transparency"] = ground
    return image


def animation(format):
    blank = Image.new("RGB", (SIDE, SIDE), "white")
    frames = [on("white", mark(disc=(0, 0, 0, 0))), clean(), Image.blend(clean(), blank, 0.7), blank]
    return saved(blank, format, save_all=True, append_images=frames, duration=100)


def bilevel(image=None):
    return (clean() if image is None else image).convert("L").point(lambda level: 255 * (level > 170)).convert("1")


def deep(white, dtype):
    return Image.fromarray((np.asarray(clean().convert("L")) * (white / 255)).astype(dtype))


def long_history():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<rdf:li>edited</rdf:li>" * 100_000, zip=True)
    return saved(mark(), pnginfo=text)


def photoshop(planes=None, mode=3, layers=0, packed=False, resources=b"", palette=b""):
    """A flattened copy alone. Of the layers there is only their count, whose sign tells of transparency."""
    planes = planes or clean().split()
    header = b"8BPS" + struct.pack(">H6xHIIHHI", 1, len(planes), SIDE, SIDE, 8, mode, len(palette)) + palette
    header += struct.pack(">I", len(resources)) + resources
    header += struct.pack(">IIh2x", 8, 4, layers) if layers else bytes(4)
    pixels = b"".join(plane.tobytes() for plane in planes)
    if not packed:
        return header + bytes(2) + pixels
    runs = b"".join(bytes([119]) + pixels[at : at + 120] for at in range(0, len(pixels), 120))
    return header + b"\0\1" + struct.pack(">H", SIDE + 2) * (SIDE * len(planes)) + runs


def indexed_photoshop():
    image = clean().quantize(16)
    colours = bytes(image.getpalette()).ljust(768, b"\0")
    return photoshop([image], 2, palette=colours[::3] + colours[1::3] + colours[2::3])


def selection():
    return placed((SIDE, SIDE), (0, 0), Image.new("L", (90, 120), 255), 0)


def with_selection(mode, **options):
    """A TIFF whose extra channel is of no stated meaning, as Photoshop saves a selection."""
    data = saved(Image.merge(mode + "A", [*clean().convert(mode).split(), selection()]), "TIFF", **options)
    return data.replace(struct.pack("<HHIH", 338, 3, 1, 2), struct.pack("<HHIH", 338, 3, 1, 0))


def bitmap(alpha):
    """32 bits a pixel, from the bottom row up."""
    image = clean()
    image.putalpha(alpha)
    return image.tobytes("raw", "BGRA", 0, -1)


def icon_with_unused_alpha():
    mask = mark().getchannel("A").point(lambda alpha: 255 * (alpha == 0)).convert("1")
    body = struct.pack("<IiiHH24x", 40, SIDE, 2 * SIDE, 1, 32) + bitmap(0) + mask.tobytes("raw", "1", 32, -1)
    return struct.pack("<3H4B2H2I", 0, 1, 1, SIDE, SIDE, 0, 0, 1, 32, len(body), 22) + body


def bmp_with_unused_alpha():
    header = struct.pack("<IiiHHI20x4I52x", 108, SIDE, SIDE, 1, 32, 3, 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    return b"BM" + struct.pack("<I4xI", 122 + 4 * SIDE * SIDE, 122) + header + bitmap(0)


def wrong_checksum():
    data = bytearray(saved(mark(), dpi=(72, 72)))
    data[data.index(b"pHYs") + 14] ^= 1
    return bytes(data)


def ruled(image):
    return ImageOps.expand(ImageOps.expand(ImageOps.expand(image, 30, "white"), 3, "black"), 8, "white")


VIEW_BOX = f'viewBox="0 0 {SIDE} {SIDE}"'
STYLE = f"<style>.a{{fill:rgb{NAVY}}} #b{{fill:rgb{RED}}}</style>"
VARIABLES = f"<style>:root{{--ink:rgb{NAVY}}} .a{{fill:var(--ink)}} #b{{fill:var(--spot, rgb{RED})}}</style>"
ILLUSTRATOR = (
    '<?xml version="1.0" encoding="iso-8859-1"?><!-- <b>made</b> -->'
    f'<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [<!ENTITY st0 "fill:rgb{NAVY};">]>'
)

SAME_COLOURS = {
    "transparent png": lambda: saved(mark()),
    "hidden colour": lambda: saved(hidden_noise()),
    "png with a long history": long_history,
    "photoshop": photoshop,
    "photoshop with a selection": lambda: photoshop([*clean().split(), selection()]),
    "photoshop with layers and selections": lambda: photoshop([*clean().split(), *[selection()] * 2], 3, 2, True),
    "cmyk photoshop with a selection": lambda: photoshop(
        [*ImageChops.invert(clean().convert("CMYK")).split(), selection()], 4, packed=True
    ),
    "indexed photoshop": indexed_photoshop,
    "lab photoshop": lambda: photoshop(clean().convert("LAB").split(), 9),
    "tiff with a selection": lambda: with_selection("RGB"),
    "packed tiff with a selection": lambda: with_selection("RGB", compression="tiff_lzw"),
    "bigtiff": lambda: saved(clean(), "TIFF", big_tiff=True),
    "icon with unused alpha": icon_with_unused_alpha,
    "bmp with unused alpha": bmp_with_unused_alpha,
    "png with a wrong checksum on metadata": wrong_checksum,
    "png with no end": lambda: saved(mark())[:-12],
    "gif with no end": lambda: saved(keyed_palette(), "GIF")[:-1],
    "palette png": lambda: saved(keyed_palette()),
    "palette gif": lambda: saved(keyed_palette(), "GIF"),
    "jpeg": lambda: saved(clean(), "JPEG"),
    "large progressive jpeg": lambda: saved(clean(2200), "JPEG", progressive=True),
    "cmyk jpeg": lambda: saved(clean().convert("CMYK"), "JPEG"),
    "cmyk tiff": lambda: saved(clean().convert("CMYK"), "TIFF", compression="tiff_lzw"),
    "lab tiff": lambda: saved(clean().convert("LAB"), "TIFF"),
    "sideways jpeg": lambda: turned(clean(), 6, "JPEG"),
    "sideways avif": lambda: turned(clean(), 6, "AVIF", speed=10),
    "webp": lambda: saved(mark(), "WEBP"),
    "avif": lambda: saved(mark(), "AVIF", speed=10),
    "bmp": lambda: saved(clean(), "BMP"),
    "ppm": lambda: saved(clean(), "PPM"),
    "ico": lambda: saved(mark(), "ICO", sizes=[(16, 16), (128, 128), (32, 32)]),
    "bitmap ico": lambda: saved(mark(), "ICO", sizes=[(128, 128)], bitmap_format="bmp"),
    "jpeg 2000": lambda: saved(mark(), "JPEG2000"),
    "animated gif": lambda: animation("GIF"),
    "animated webp": lambda: animation("WEBP"),
    "animated png": lambda: animation("PNG"),
    "svg": svg,
    "svgz": lambda: gzip.compress(svg()),
    "svg in mm": lambda: svg(size=f'width="20mm" height="20mm" {VIEW_BOX}'),
    "svg in per cent": lambda: svg(size=f'width="100%" height="100%" {VIEW_BOX}'),
    "svg with no size": lambda: svg(f'<g transform="scale(5)">{COLOURED_SHAPES}</g>', size=""),
    "svg with no namespace": lambda: f"\n <svg {VIEW_BOX}>{COLOURED_SHAPES}</svg>".encode(),
    "svg in utf-16": lambda: svg(before='<?xml version="1.0" encoding="UTF-16"?>').decode().encode("utf-16"),
    "svg with css": lambda: svg(STYLE + SHAPES.format('class="a"', 'id="b"')),
    "svg with variables": lambda: svg(VARIABLES + SHAPES.format('class="a"', 'id="b"')),
    "svg with entities": lambda: svg(SHAPES.format('style="&st0;"', f'fill="rgb{RED}"'), before=ILLUSTRATOR),
    "svg with use": lambda: svg(f'<defs><g id="m">{COLOURED_SHAPES}</g></defs><use xlink:href="#m"/>'),
    "small on a wide svg": lambda: svg(size='viewBox="-9000 -3000 20000 12000"'),
    "pdf": pdf,
    "turned pdf": lambda: pdf(b"0 1 -1 0 240 0 cm " + pdf_shapes(), page="/Rotate 90"),
    "small on a pdf page": lambda: pdf(b".15 0 0 .15 400 700 cm " + pdf_shapes(), size=(595, 842)),
    "scanned pdf": lambda: saved(clean(), "PDF"),
    "wide margins": lambda: saved(placed((3000, 2000), (2100, 300))),
    "wide jpeg margins": lambda: saved(placed((4200, 3000), (300, 2100)), "JPEG"),
    "banner": lambda: saved(placed((4800, SIDE), (900, 0))),
}
SAME_SHAPE = {
    "black on transparency": lambda: saved(mark("black", "black")),
    "grey with alpha": lambda: saved(mark().convert("LA")),
    "grey photoshop with a selection": lambda: photoshop([clean().convert("L"), selection()], 1, packed=True),
    "grey tiff with a selection": lambda: with_selection("L"),
    "1-bit png": lambda: saved(bilevel()),
    "16-bit png": lambda: saved(deep(65535, np.uint16)),
    "12 bits in a tiff": lambda: saved(deep(4095, np.uint16), "TIFF"),
    "big-endian 16-bit tiff": lambda: saved(deep(65535, ">u2"), "TIFF"),
    "float tiff": lambda: saved(deep(1, np.float32), "TIFF"),
    "fax": lambda: saved(bilevel(), "TIFF", compression="group4"),
    "coarse fax": lambda: saved(bilevel(clean().resize((240, 120))), "TIFF", compression="group4", dpi=(200, 100)),
    "svg with currentColor": lambda: svg(SHAPES.format(*['fill="currentColor"'] * 2)),
}
SAME_MARK = {
    "white on transparency": lambda: saved(mark("white", "white")),
    "white and red on transparency": lambda: saved(mark("white", RED)),
    "white and black on transparency": lambda: saved(mark("black", "white")),
    "white pdf": lambda: pdf(pdf_shapes((255, 255, 255), RED)),
    "pdf on a white box": lambda: pdf(b"1 0 0 1 90 90 cm 1 g 0 0 300 260 re f " + pdf_shapes(), size=(595, 842)),
    "negative": lambda: saved(ImageChops.invert(clean())),
    "coloured ground": lambda: saved(on((250, 220, 90))),
    "ruled frame": lambda: saved(ruled(clean())),
    "frame at the edge": lambda: saved(ImageOps.expand(ImageOps.expand(clean(), 60, "white"), 2, "black")),
    "black bars": lambda: saved(placed((SIDE, 420), (0, 90), ground="black")),
    "black side bars": lambda: saved(placed((420, SIDE), (90, 0), ground="black"), "JPEG"),
    "favicon": lambda: saved(mark(side=16), "ICO", sizes=[(16, 16)]),
}
