"""A slide's way to a DataLoader: `python -m benchmarks.dataloader SLIDE UM_PER_PX`.

It counts the bytes that outlining fetches from a loopback server, and compares `sectio.Patches` with OpenSlide reading
the corners that the `trident` export lists, each in a DataLoader with two workers.
"""

import os
import sys
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import h5py
import numpy as np
import torch
from openslide import OpenSlide
from torch.utils.data import DataLoader, Dataset

import sectio

SIZE_PX = 224
REPEATS = 3


class BareReader(Dataset[dict[str, Any]]):
    """As TRIDENT and CLAM read a patch."""

    def __init__(self, path: Path, corners: np.ndarray, side: int) -> None:
        self.path, self.corners, self.side = path, corners.tolist(), side
        self.slide: OpenSlide | None = None

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, index: int) -> dict[str, Any]:
        self.slide = self.slide or OpenSlide(self.path)
        image = self.slide.read_region(self.corners[index], 0, (self.side, self.side)).convert("RGB")
        return {"image": np.array(image.resize((SIZE_PX, SIZE_PX)))}


class Ranges(BaseHTTPRequestHandler):
    def __init__(self, data: bytes, sent: list[int], *arguments: Any) -> None:
        self.data, self.sent = data, sent
        super().__init__(*arguments)

    def do_GET(self) -> None:
        first, last = map(int, self.headers.get("Range", f"bytes=0-{len(self.data)}")[6:].split("-"))
        part = self.data[first : last + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(self.data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        if self.command == "GET":
            self.sent.append(len(part))
            self.wfile.write(part)

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, *_: Any) -> None:
        pass


def share_fetched(path: Path) -> float:
    os.environ["no_proxy"] = "127.0.0.1"
    sent: list[int] = []
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranges, path.read_bytes(), sent)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        sectio.segment(f"http://127.0.0.1:{server.server_port}/{path.name}")
        server.shutdown()
    return sum(sent) / path.stat().st_size


def _load(patches: Dataset[dict[str, Any]]) -> tuple[float, float, torch.Tensor]:
    """The seconds of CPU, with the workers', and by the clock."""
    cpu, clock = sum(os.times()[:4]), time.perf_counter()
    images = [batch["image"] for batch in DataLoader(patches, batch_size=64, num_workers=2)]
    return sum(os.times()[:4]) - cpu, time.perf_counter() - clock, torch.cat(images)


def main(path: Path, um_per_px: float) -> None:
    print(f"Outlining over HTTP fetches {share_fetched(path):.1%} of {path.stat().st_size / 1e6:.1f} MB")
    with TemporaryDirectory() as out:
        options = "--export", "trident", "--patch-px", str(SIZE_PX), "--patch-um-per-px", str(um_per_px)
        run([sys.executable, "-m", "sectio", "segment", path, "-o", out, *options], check=True, capture_output=True)
        with h5py.File(next(Path(out).rglob("*.h5"))) as file:
            bare = BareReader(path, file["coords"][:], int(file["coords"].attrs["patch_size_level0"]))
    result = sectio.segment(path)
    patches = sectio.Patches(path, result, SIZE_PX, um_per_px)
    items = (patches[index] for index in range(len(patches)))
    corners = [[each["x"] + result.frame.origin_x, each["y"] + result.frame.origin_y] for each in items]
    print(f"{len(patches)} patches, {'the same as' if corners == bare.corners else 'NOT those that'} trident lists")
    best = {"Sectio": (np.inf, np.inf), "OpenSlide": (np.inf, np.inf)}
    for _ in range(REPEATS):
        images = []
        for name, dataset in zip(best, (patches, bare), strict=True):
            cpu, clock, pixels = _load(dataset)
            best[name] = min(best[name], (cpu, clock))
            images.append(pixels[::10].float())
    for name, (cpu, clock) in best.items():
        print(f"{name}: {len(patches) / cpu:.0f} patches a second of CPU, {len(patches) / clock:.0f} by the clock")
    print(f"Mean difference of their pixels: {(images[0] - images[1]).abs().mean():.2f} of 255")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
