"""The demo's figure, filmed by cameras that the tests know."""

import cv2
import numpy as np

from signdata.demo.camera import in_front_camera
from signdata.demo.download import Take
from signdata.demo.grammar import sentences
from signdata.pose import project
from signdata.schema import Camera, Keypoints

SENTENCES = sentences({"train": 12})["train"]


def cameras(angle=45, focal=1500):
    """Both 2.6 m from the signer, with pictures of 1280 x 720."""
    lens = np.array([[focal, 0, 640], [0, focal, 360], [0, 0, 1]])
    turn, pivot = cv2.Rodrigues(np.radians([3.0, angle, 0]))[0], np.array([0, 0, 2600])
    return lens @ np.eye(3, 4), lens @ np.column_stack([turn, pivot - turn @ pivot])


def signing(number=0):
    take = Take(SENTENCES[number].words, signer=0, camera=None, fps=50, seed=number)
    return Keypoints(values=in_front_camera(take.perform().points), kind="3d", fps=50)


def film(solid, projections, noise=1.0):
    rng, views = np.random.default_rng(0), []
    for matrix in projections:
        flat = project(solid.replace(camera=Camera(projections={"front": tuple(matrix.ravel())})))
        values = flat.values + rng.normal(0, noise, flat.values.shape) * (1, 1, 0)
        views.append(flat.replace(values=values, width=1280, height=720))
    return views
