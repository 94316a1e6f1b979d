"""Figures that only picture a mark's trade. SigLIP reads, so it sees an aeroplane wherever a mark says AIRLINES.

Even where one is drawn it does not set the mark apart, so it is no ground.
"""

from __future__ import annotations

import numpy as np

from logoseek.indexer import vocabulary
from logoseek.indexer.figures import without_figure
from logoseek.query.wording.spelling import latin, words_in

TRADES = {
    "aeroplane": "AIR AIRLINE AIRLINES AIRWAYS AVIATION AERO AEROLINEAS",
    "beer mug": "BEER BIER BIRRA CERVEZA BREWERY BREWING",
    "car": "AUTO CARS MOTORS",
    "chef": "KITCHEN RESTAURANT CATERING",
    "coffee cup": "COFFEE CAFE CAFFE KAFFEE ESPRESSO TEA",
    "eye": "EYEWEAR OPTIC OPTICS OPTICAL VISION",
    "football": "FOOTBALL FUTBOL SOCCER CALCIO",
    "house": "HOME HOMES ESTATE REALTY",
    "medical cross": "MEDICAL HEALTH PHARMA PHARMACY CLINIC",
    "musical note": "MUSIC RECORDS",
    "pizza": "PIZZA PIZZERIA",
    "radio antenna": "RADIO MOBILE TELECOM",
    "television": "TV TELEVISION",
    "tooth": "DENTAL DENTIST",
    "wine glass": "WINE WINES WINERY DRINK DRINKS",
}


def without_trade(figures: np.ndarray, lettering: str) -> np.ndarray:
    """A row of the `figures` member, less the figures of the trades that its lettering names."""
    words = set(map(latin, words_in(lettering)))
    strengths = figures.astype(np.float32)
    for name, trade in TRADES.items():
        if words.intersection(trade.split()):
            strengths = without_figure(strengths, vocabulary.NAMES.index(name))
    return np.rint(strengths).clip(-127, 127).astype(np.int8)
