"""The head and neck, where many small structures take up tracer."""

import numpy as np

from petpacs.training.simulator.shapes import Solid
from petpacs.training.simulator.sketch import Sketch, turn

_SKULL_BASE_MM = (0, -42, 668)


def draw_head(rng: np.random.Generator) -> dict[str, Solid]:
    nod, tilt, twist = rng.normal((0, 0, 0), (14, 3, 5))
    head = Sketch(rng, rng.normal(_SKULL_BASE_MM, (2, 11, 14)), turn((nod, tilt, twist)))
    neck = Sketch(rng, (head.origin_mm - _SKULL_BASE_MM) / 2)
    return {
        "head": [
            *head.blob((0, -10, 70), (82, 102, 88), shift_mm=1),
            *head.blob((0, -52, -5), (66, 64, 70)),
            *head.tube([(0, -102, 42), (0, -120, 10)], (8, 12)),
            *neck.tube([(0, -8, 570), (0, -38, 660)], rng.uniform(50, 64)),
        ],
        "skull": head.blob((0, -10, 74), (73, 92, 72), shift_mm=0.5),
        "grey_matter": [
            *head.blobs((24, -10, 84), (42, 80, 54)),
            *head.blobs((44, -22, 46), (20, 42, 22)),
            *head.blobs((24, 34, 26), (28, 28, 21)),
        ],
        "white_matter": [
            *head.blobs((25, -8, 90), (19, 54, 26)),
            *head.tube([(0, -4, 50), (0, 2, 0)], (13, 7)),
        ],
        "basal_ganglia": head.blobs((19, -20, 72), (10, 20, 11)),
        "eye_muscles": [
            *head.tubes([(19, -64, 42), (21, -88, 40)], 4.5, shift_mm=1),
            *head.tubes([(23, -64, 38), (38, -84, 34)], 4, shift_mm=1),
        ],
        "lacrimal_glands": head.blobs((43, -90, 48), (6, 7, 6)),
        "nasal_mucosa": head.blob((0, -85, 12), (10, 25, 13)),
        "parotid_glands": head.blobs((56, -14, -6), (13, 17, 26)),
        "submandibular_glands": head.blobs((33, -42, -48), (10, 13, 16)),
        "floor_of_mouth": head.tubes([(6, -92, -46), (17, -68, -44)], 6, shift_mm=1),
        "tongue": head.blob((0, -78, -24), (17, 22, 10)),
        "tonsils": [
            *head.blobs((16, -36, -20), (7, 8, 14)),
            *head.blob((0, -40, -42), (13, 6, 7)),
            *head.blob((0, -42, -4), (11, 9, 5)),
        ],
        "adenoids": head.blob((0, -28, 12), (12, 7, 8)),
        "jaw_muscles": head.blobs((48, -48, -10), (8, 17, 24)),
        "larynx": _larynx(neck),
        "thyroid": neck.blobs((17, -46, 570), (9, 9, 20)),
        "neck_muscles": neck.tubes([(52, -18, 660), (40, -38, 615), (20, -58, 560)], 8),
    }


def _larynx(neck: Sketch) -> Solid:
    """The vocal cords form a V, and the muscles behind them work during speech."""
    voice = Sketch(neck.rng, neck.place((0, -52, 596)) + neck.rng.normal(0, (1, 7, 11)))
    size = neck.rng.uniform(0.8, 1.4)
    apart_mm = size * neck.rng.uniform(7, 11)
    muscles = voice.blobs((apart_mm, 4, 0), size * np.array([5, 6, 8]), shift_mm=1)
    cords = voice.tubes([(size * 7, 0, 2), (2, -18 * size, 2)], 4, shift_mm=1)
    return [*muscles, *cords] if neck.rng.random() < 0.5 else muscles
