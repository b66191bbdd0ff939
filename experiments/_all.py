"""Run every experiment."""

import argparse
import re
import runpy
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image, ImageSequence

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
WIDEST, MOST_BYTES = 1100, 40_000


def run_script(script, out):
    print(f"\n=== {script.name}")
    sys.argv, start = [str(script), "--out", str(out)], time.perf_counter()
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    print(f"({time.perf_counter() - start:.1f} s)")


def shrink_gif(source, target):
    """With one small palette for all frames, each stores only what has changed."""
    with Image.open(source) as gif:
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    palette = frames[-1].quantize(32, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(target, save_all=True, append_images=rest, duration=200, loop=0, optimize=True)


def refresh_gallery(out):
    """Shrink the figures that the gallery shows, so that the repository stays light."""
    (DOCS / "figures").mkdir(exist_ok=True)
    gallery = (DOCS / "gallery.md").read_text("utf-8")
    for name in re.findall(r"figures/(\w+\.gif)", gallery):
        shrink_gif(out / name, DOCS / "figures" / name)
    for name in re.findall(r"figures/(\w+\.png)", gallery):
        with Image.open(out / name) as full:
            image = full.convert("RGB")
        image.thumbnail((min(0.52 * image.width, WIDEST), 640), Image.Resampling.BOX)
        path = DOCS / "figures" / name
        for colors in (256, 128, 64, 32):
            image.quantize(colors, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
            if path.stat().st_size <= MOST_BYTES:
                break


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="results", metavar="DIR", help="for figures")
    parser.add_argument("--gallery", action="store_true", help="also refresh docs/figures")
    options = parser.parse_args()
    for script in sorted(HERE.glob("[!_]*.py")):
        run_script(script, options.out)
    if options.gallery:
        refresh_gallery(options.out)
