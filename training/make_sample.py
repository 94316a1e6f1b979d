"""Make logoseek/sample from the Simple Icons package.

npm pack simple-icons && tar xzf simple-icons-*.tgz
python training/make_sample.py package
"""

import csv
import json
import sys
from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "logoseek" / "sample"
LIGHTEST_INK = 190  # luma; lighter brand colours are darkened to this, so that they show on white
SECTORS = {
    "cars": "audi bmw bentley cadillac chevrolet citroen ferrari fiat ford honda hyundai infiniti jeep kia "
    "maserati mazda mitsubishi nissan opel peugeot renault subaru suzuki tesla toyota volkswagen "
    "volvo skoda",
    "airlines": "aeroflot aircanada airfrance americanairlines britishairways delta easyjet emirates "
    "japanairlines klm lufthansa qantas ryanair singaporeairlines turkishairlines unitedairlines",
    "clothing": "adidas fila nike newbalance puma reebok thenorthface underarmour uniqlo zara jordan",
    "food": "burgerking cocacola kfc mcdonalds redbull starbucks tacobell monster",
    "electronics": "acer amd apple asus bose cisco dell hp huawei intel lenovo lg motorola nikon nokia nvidia "
    "panasonic samsung siemens sony xiaomi playstation atari sega bosch",
    "finance": "americanexpress bankofamerica barclays chase deutschebank hsbc mastercard paypal stripe visa "
    "westernunion",
    "media": "cnn cbs nbc netflix spotify youtube twitch soundcloud hbo vimeo shazam deezer steam",
    "social": "discord facebook instagram pinterest reddit snapchat telegram tiktok whatsapp wechat x tumblr",
    "software": "docker dropbox figma github gitlab googlechrome googledrive opera trello evernote atlassian "
    "notion zoom",
    "retail": "aldinord carrefour ebay etsy ikea lidl shopify target tesco",
    "travel": "airbnb dhl fedex ups uber lyft tripadvisor deutschebahn",
    "telecoms": "atandt vodafone verizon orange o2 deutschetelekom",
}


def ink(brand_colour: str) -> str:
    red, green, blue = channels = bytes.fromhex(brand_colour)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    gain = LIGHTEST_INK / max(luma, LIGHTEST_INK)
    return "#" + bytes(round(channel * gain) for channel in channels).hex()


def main(package: Path) -> None:
    icons = {icon["slug"]: icon for icon in json.loads((package / "data" / "simple-icons.json").read_bytes())}
    (SAMPLE / "marks").mkdir(exist_ok=True)
    rows = []
    for sector, slugs in SECTORS.items():
        for slug in slugs.split():
            icon = icons[slug]
            if icon.get("license", {}).get("type", "CC0-1.0") != "CC0-1.0":
                sys.exit(f"{slug} has a licence of its own: {icon['license']}")
            drawing = (package / "icons" / f"{slug}.svg").read_text(encoding="utf-8")
            drawing = drawing.replace("<svg ", f'<svg width="240" height="240" fill="{ink(icon["hex"])}" ', 1)
            (SAMPLE / "marks" / f"{slug}.svg").write_text(drawing + "\n", encoding="utf-8")
            rows.append((f"marks/{slug}.svg", slug, icon["title"], sector))
    with (SAMPLE / "marks.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table, lineterminator="\n").writerows([("file", "id", "brand", "sector"), *sorted(rows)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
