"""SVGs with CSS, each beside a plain SVG of what a browser shows. `benchmarks/decoding.py browser` checks the pairs."""

from saved_forms import svg

BOX = 'x="40" y="40" width="120" height="80"'
SIZE = 'width="240" height="240" viewBox="0 0 240 240"'
FRAME = '<path d="M0 0h240v240H0zM2 2v236h236V2z" fill="#888"/>'
HTML = 'xmlns="http://www.w3.org/1999/xhtml"'


def page(body, css="", root=""):
    return svg(f"{FRAME}{f'<style><![CDATA[{css}]]></style>' * bool(css)}{body}", f"{SIZE} {root}")


def box(attributes=""):
    return f"<rect {BOX} {attributes}/>"


def filled(colour="#0a0"):
    return page(box(f'fill="{colour}"'))


def html(style, content=""):
    return f'<foreignObject {BOX}><div {HTML} style="{style}">{content}</div></foreignObject>'


COLOURS = {
    "rgb(0 170 0 / 50%)": "#00aa0080",
    "RGB(0%, 66.7%, 0%)": "#0a0",
    "hsl(120deg 100% 33.3%)": "#0a0",
    "hsl(.333turn, 100%, 33.3%)": "#0a0",
    "hwb(120 0% 33.3%)": "#0a0",
    "lab(54.29 80.8 69.89)": "#f00",
    "lch(54.29% 106.84 40.86)": "#f00",
    "oklab(0.628 0.2249 0.1258)": "#f00",
    "oklch(62.8% 0.2577 29.23)": "#f00",
    "oklch(0.6 none none)": "#808080",
    "color(display-p3 0.9175 0.2003 0.1386)": "#f00",
    "color(display-p3 0 1 0)": "#0f0",
    "color(srgb-linear 0 0.402 0)": "#0a0",
    "light-dark(#0a0, red)": "#0a0",
    "color-mix(in srgb, red 25%, blue)": "#4000bf",
    "color-mix(in srgb, red, transparent)": "#ff000080",
    "color-mix(in hsl longer hue, red, blue)": "#0f0",
    "rgb(from #a00 g r b)": "#0a0",
    "hsl(from #a00 calc(h + 120) s l / 50%)": "#00aa0080",
    "rgb(0 calc(85 * 2) 0)": "#0a0",
    "RebeccaPurple": "#639",
    "Canvas": "#fff",
    "url(#missing) #0a0": "#0a0",
    "url('#missing')": "none",
}
GREEN_BY_SHEET = [
    ":root {fill: #0a0}",
    "#b {fill: #0a0} .a.a {fill: red} rect {fill: red}",
    "rect {fill: #0a0 !important} #b {fill: red}",
    ".a {fill: #0a0; fill: nonsense; fill: 12px; fill: rgb(1 2); fill:}",
    ".a {fill: #0a0; opacity: half; display: nothing; stroke-width: -1; enable-background: new}",
    ".a {FILL: /* red */ #0A0}",
    ".a {fill: #0a0} .a, :unknown {fill: red} .a:hover, .a::before {fill: red}",
    "g > :is(rect, circle):not(.c):nth-child(1) {fill: #0a0} :where(#b) {fill: red}",
    "g:has(> [class~='a']) {fill: #0a0}",
    ".a {fill: #0a0} @media (prefers-color-scheme: dark) {.a {fill: red}} @media print {.a {fill: red}}",
    "@media only screen and (prefers-color-scheme: light) and (min-width: 10em) {.a {fill: #0a0}}",
    "@media not all and (prefers-color-scheme: dark) {.a {fill: #0a0}} @media (max-width: 32px) {.a {fill: red}}",
    "@media print, (100px < width <= 2000px) {.a {fill: #0a0}} @media (nonsense) {.a {fill: red}}",
    "@supports (fill: oklch(0 0 0)) and (not (no: 1)) {.a {fill: #0a0}} @supports (fill: no) {.a {fill: red}}",
    "@layer low, high; @layer high {rect {fill: #0a0}} @layer low {#b {fill: red}}",
    "rect {fill: #0a0} @layer low {#b {fill: red}}",
    "@layer low {rect {fill: #0a0 !important}} #b {fill: red !important}",
    "g {fill: red; & > .a {fill: #0a0} circle {fill: red} @media print {.a {fill: red}}}",
    "@media (prefers-color-scheme: dark) {:root {--c: red}} :root {--d: #0a0} .a {fill: var(--c, var(--d))}",
    ":root {--c: red} g {--c: var(--d); --d: #0a0} .other {--c: blue} .a {fill: var(--c)}",
    ":root {--g: 170; --rgb: 0 var(--g) 0} .a {fill: rgb(var(--rgb) / 1)}",
    "g {fill: #0a0} .a {fill: red; fill: var(--missing)}",
    ".a {--c: var(--d); --d: var(--c); fill: var(--c, #0a0)}",
    "@property --c {syntax: '<color>'; inherits: true; initial-value: #0a0} .a {fill: var(--c)}",
    "svg {color: red; fill: currentcolor} .a {color: #0a0}",
    "g {color: #0a0} .a {color: currentColor; fill: color-mix(in srgb, currentColor, currentColor)}",
    "g {fill: #0a0; stroke: red} rect {fill: red} .a {fill: unset; stroke: initial}",
    "@namespace s url(http://www.w3.org/2000/svg); s|rect {fill: #0a0}",
    "@import url('data:text/css,.a{fill:%230a0}');",
    "@font-face {font-family: x; src: url(x.woff)} } .c {fill: red} .a {fill: #0a0",
]
TRANSFORMS = {
    "transform: translate(20px, 10%)": "translate(20 24)",
    "transform: translateX(calc(50% - 100px)) scaleY(1.5)": "translate(20) scale(1 1.5)",
    "transform: rotate(.25turn); transform-origin: center": "rotate(90 120 120)",
    "transform: rotate(90deg); transform-origin: 50% 50%; transform-box: fill-box": "rotate(90 100 80)",
    "transform: skewX(20deg); transform: wobble(2)": "skewX(20)",
    "transform: translate(9px); transform: translate(30, 30); transform: rotate(20)": "translate(9)",
    "transform: matrix(1, 0, 0, 1, 9, 30)": "translate(9 30)",
    "rotate: 10deg; translate: 30px 5px; scale: 1.2": "translate(30 5) rotate(10) scale(1.2)",
}
SYMBOL = "<symbol id='s'><rect width='50' height='50' style='fill: var(--c, blue)'/></symbol>"
SQUARES = "".join(
    f'<rect x="{60 * at}" width="50" height="50" fill="{colour}"/>'
    for at, colour in enumerate(("#f00", "#0a0", "#00f"))
)
HALVES = '<path d="M40 40h60v80H40z" fill="#00f"/><path d="M100 40h60v80h-60z" fill="#f00"/>'
GROUND = '<rect width="240" height="240" fill="#0a0"/>'
GREEN = box('fill="#0a0"')
RAMP = '<{0}Gradient id="g" {1}><stop stop-color="#f00"/><stop offset="1" stop-color="#00f"/></{0}Gradient>'
RAMPED = box('fill="url(#g)"')

PAIRS = {
    **{text: (page(box(f'fill="{text}"')), filled(plain)) for text, plain in COLOURS.items()},
    **{css: (page(f"""<g>{box('class="a" id="b"')}</g>""", css), filled()) for css in GREEN_BY_SHEET},
    **{
        css: (page(box(f'transform="scale(1)" style="{css}"')), page(box(f'transform="{plain}"')))
        for css, plain in TRANSFORMS.items()
    },
    "inline beats a sheet": (page(box('id="b" fill="red" style="fill:#0a0"'), "#b {fill: red}"), filled()),
    "important beats inline": (page(box('style="fill:red"'), "rect {fill: #0a0 !important}"), filled()),
    "invalid attribute": (page(f"""<g fill="#0a0">{box('fill="undefined"')}</g>"""), filled()),
    "sheet for dark mode": (
        page(f'<style media="(prefers-color-scheme: dark)">rect {{fill: red}}</style>{GREEN}'),
        filled(),
    ),
    "enable-background": (page(GREEN, root='style="enable-background:new 0 0 240 240"'), filled()),
    "clear background": (page(GREEN, root='style="background: none transparent"'), filled()),
    "root background": (page("", "svg {background: rgb(0 170 0)}", 'fill="none" stroke="none"'), page(GROUND + FRAME)),
    "variables through use": (
        page(
            f'{SYMBOL}<use href="#s" style="--c: red"/><g style="--c: #0a0"><use href="#s" x="60"/></g>'
            '<use href="#s" x="120"/>'
        ),
        page(SQUARES),
    ),
    "geometry": (
        page("<rect/>", "rect {x: 40px; y: 2.5rem; width: 50%; height: calc(2 * 40px); fill: #0a0}"),
        filled(),
    ),
    "path data": (page('<path id="p"/>', "#p {d: path('M40 40h120v80H40z'); fill: #0a0}"), filled()),
    "gradient stops": (
        page(
            f'<linearGradient id="g"><stop/><stop offset="1"/></linearGradient>{box()}',
            "rect {fill: url('#g')} stop {stop-color: hsl(0 100% 50%)} stop + stop {stop-color: rgb(0 0 255)}",
        ),
        page(RAMP.format("linear", "") + RAMPED),
    ),
    "references": (
        page(
            f'<filter id="f"><feFlood flood-color="#0a0"/></filter><clipPath id="c">{GREEN}</clipPath>'
            f"""<mask id="m">{GROUND.replace("#0a0", "#808080")}</mask><path d="M0 0h240v240H0z" class="a"/>""",
            '.a {filter: url("#f"); clip-path: url(#c); mask: url(#m)}',
        ),
        filled("#00aa0080"),
    ),
    "odd id": (
        page(RAMP.format("linear", "").replace('"g"', '"é (1)"') + box(), "rect {fill: url('#%C3%A9 (1)')}"),
        page(RAMP.format("linear", "") + RAMPED),
    ),
    "blending": (
        page(box('fill="#0af"') + box('fill="#fa0" style="mix-blend-mode: multiply"')),
        filled("#007100"),
    ),
    "filter": (page(box('fill="#f5f" style="filter: invert(100%)"')), filled()),
    "font shorthand": (
        page('<text y="99">ab</text>', "text {font: 60px/2 'DejaVu Sans', serif; text-transform: uppercase}"),
        page('<text y="99" font-size="60" font-family="DejaVu Sans">AB</text>'),
    ),
    "non-scaling stroke": (
        page(
            '<path d="M4 8h12" transform="scale(10)" stroke="#0a0" stroke-width="80" '
            'vector-effect="non-scaling-stroke"/>'
        ),
        filled(),
    ),
    "fade in": (
        page(GREEN, "rect {opacity: 0; animation: in 0s ease forwards} @keyframes in {to {opacity: 1}}"),
        filled(),
    ),
    "pulse": (
        page(
            GREEN, "rect {opacity: 0; animation: a 99s infinite} @keyframes a {from, 90% {opacity: 1} to {opacity: 0}}"
        ),
        filled(),
    ),
    "dark scheme": (page(box('fill="light-dark(red, #0a0)"'), ":root {color-scheme: dark}"), filled()),
    "round root": (
        svg(GROUND, f'{SIZE} style="border-radius: 50%"'),
        svg('<circle cx="120" cy="120" r="120" fill="#0a0"/>'),
    ),
    "flipped root": (page(GREEN, root='transform="scale(1 -1)"'), page(f'<g transform="translate(0 80)">{GREEN}</g>')),
    "selectors stop at use": (
        page(
            f"""<defs><g id="d">{box('id="r"')}</g></defs><g class="o"><use href="#r"/></g>""",
            "rect {fill: #0a0} #d rect, .o rect {fill: red}",
        ),
        filled(),
    ),
    "lengths in attributes": (
        page('<rect x="var(--x, 40px)" y="calc(50% - 80px)" width="50vw" height="5rem" fill="#0a0"/>'),
        filled(),
    ),
    "missing filter": (page(box('fill="#0a0" filter="url(#no)"')), filled()),
    "path length": (
        page('<path d="M40 80h160" stroke="#0a0" stroke-width="80" pathLength="4" stroke-dasharray="3 9"/>'),
        filled(),
    ),
    "smil": (page(f'<g opacity="0"><set attributeName="opacity" to="1"/>{GREEN}</g>'), filled()),
    "angular gradient": (
        page(html("background: conic-gradient(from 90deg, red 90deg, blue 0 75%, red 0); height: 100%; width: 100%")),
        page(HALVES),
    ),
    "linear gradient": (
        page(html("background: linear-gradient(to right, red, blue); height: 100%")),
        page(RAMP.format("linear", "") + RAMPED),
    ),
    "radial gradient": (
        page(html("background-image: radial-gradient(closest-side, red, blue); height: 80px")),
        page(RAMP.format("radial", "") + RAMPED),
    ),
    "backdrop blur": (page(html("backdrop-filter: blur(0); clip-path: url(#c); height: 100%") + GREEN), filled()),
    "hidden html": (page(f'<g display="none">{html("", "Acme")}</g>{GREEN}'), filled()),
    "illustrator's switch": (
        page(
            '<switch xmlns:i="urn:i"><foreignObject requiredExtensions="urn:i" width="1" height="1"><i:pgfRef/>'
            f"</foreignObject><g>{GREEN}</g></switch>"
        ),
        filled(),
    ),
    "switch on features": (
        page(f'<switch><g requiredFeatures="urn:any">{GREEN}</g>{box()}</switch>'),
        filled(),
    ),
    "switch on language": (
        page(f'<switch><g systemLanguage="ja">{box()}</g><g systemLanguage="en">{GREEN}</g></switch>'),
        filled(),
    ),
}
