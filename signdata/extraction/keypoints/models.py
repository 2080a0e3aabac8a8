"""The five models, each as a function from a square of the picture to points in the picture.

A point is a complex number, x + iy in pixels, so that turning and scaling are one product. The
crops are those that the models were trained on, as MediaPipe's graphs state them.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from signdata.video import Pixels

Points = NDArray[np.complex128]
Scores = NDArray[np.float32]

_PRESENT = 0.5
_MAYBE = 0.2  # for the detector, whose finds the body model checks
_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # Fingertips would make the crop jump.
_WIDE = 40  # channels; narrower convolutions gain less than rounding their input costs
_HEAT_WINDOW = np.arange(-3, 4)
# The detector's anchors: for each grid, its cells a side and the anchors in each cell.
_ANCHORS = np.concatenate(
    [
        np.repeat((steps[None] + 1j * steps[:, None]).ravel(), each)
        for cells, each in ((28, 2), (14, 2), (7, 6))
        for steps in [(np.arange(cells) + 0.5) * 224 / cells]
    ]
)


class Square(NamedTuple):
    """A part of the picture, which may be turned."""

    centre: complex
    up: complex
    """From the middle of its bottom side to that of its top."""

    @classmethod
    def around(cls, points: Points, up: complex, scale: float) -> "Square":
        """The smallest that holds the points and has this direction, enlarged."""
        direction = up / abs(up) if up else -1j
        turned = points / direction
        low = complex(turned.real.min(), turned.imag.min())
        extent = complex(turned.real.max(), turned.imag.max()) - low
        side = scale * max(extent.real, extent.imag)
        return cls((low + extent / 2) * direction, side * direction)

    def raised(self, share: float) -> "Square":
        return Square(self.centre + share * self.up, self.up)

    def halfway_to(self, other: "Square") -> "Square":
        return Square((self.centre + other.centre) / 2, (self.up + other.up) / 2)

    def cut(self, frame: Pixels, size: int, border: int = cv2.BORDER_REPLICATE) -> Any:
        step = 1j * self.up / size
        # OpenCV counts from the middle of a pixel, and points from its corner.
        origin = self.centre + step * (1 - size) * (0.5 + 0.5j) - (0.5 + 0.5j)
        matrix = [[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(frame, np.array(matrix), (size, size), None, flags, border)

    def place(self, points: Points, size: int) -> Points:
        """From the pixels of `cut` to those of the picture."""
        return self.centre + (points / size - (0.5 + 0.5j)) * 1j * self.up


class Detection(NamedTuple):
    face: complex
    face_size: float
    square: Square
    """For the body model."""


class Found(NamedTuple):
    """A body, a hand or a face in one frame."""

    points: Points
    confidence: Scores | float
    square: Square
    """Where to look for it in the next frame."""


class _Network:
    def __init__(self, content: bytes, threads: int) -> None:
        self._interpreter = Interpreter(model_content=content, num_threads=threads)
        self._interpreter.allocate_tensors()
        (image,) = self._interpreter.get_input_details()
        self.size = int(image["shape"][1])
        self._input = self._interpreter.tensor(image["index"])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, image: Pixels, signed: bool = False) -> list[Scores]:
        """The image goes in from 0 to 1 or, if `signed`, from -1 to 1."""
        np.multiply(image, np.float32((1 + signed) / 255), out=self._input()[0])
        if signed:
            self._input()[0] -= 1
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


class Models:
    """Not for two threads at once."""

    def __init__(self, weights: Mapping[str, bytes], threads: int = 1) -> None:
        self._detector = _Network(weights["pose_detection"], threads)
        # Points, presence and the heat map. The silhouette alone takes two fifths of the time.
        self._body = _Network(_quickened(weights["pose_landmark_full"], (0, 1, 3)), threads)
        self._recrop = _Network(weights["hand_recrop"], threads)
        self._hand = _Network(_quickened(weights["hand_landmark_full"], (0, 1)), threads)
        self._face = _Network(weights["face_landmark"], threads)

    def people(self, frame: Pixels) -> list[Detection]:
        """Each person who shows a face, the largest first."""
        height, width = frame.shape[:2]
        whole, size = Square(complex(width, height) / 2, -1j * max(width, height)), 224
        boxes, logits = self._detector(whole.cut(frame, size, cv2.BORDER_CONSTANT), signed=True)
        likely = np.flatnonzero(_sigmoid(logits[:, 0]) > _MAYBE)
        likely = likely[np.argsort(-logits[likely, 0])]
        # The centre and size of the face, the middle of the hips, and a point above the head.
        pairs = _points(boxes[likely, :8].reshape(-1, 4, 2))
        sizes, scores = pairs[:, 1].real * abs(whole.up) / size, _sigmoid(logits[likely, 0])
        places = whole.place(pairs[:, [0, 2, 3]] + _ANCHORS[likely, None], size)
        people, left = [], sizes > 0
        while left.any():
            best = left.argmax()
            same = left & (abs(places[:, 0] - places[best, 0]) < 0.7 * sizes[best])
            face, hips, top = np.average(places[same], 0, scores[same])
            people.append(Detection(face, sizes[best], _body_square(hips, top)))
            left &= ~same
        return sorted(people, key=lambda person: -person.face_size)

    def body(self, frame: Pixels, square: Square) -> Found | None:
        size = self._body.size
        values, presence, heat = self._body(square.cut(frame, size))
        if presence.item() < _PRESENT:
            return None
        values = values.reshape(39, 5)
        points = square.place(_sharpened(_points(values), heat, size), size)
        return Found(points[:33], _sigmoid(values[:33, 3]), _body_square(points[33], points[34]))

    def hand_square(self, frame: Pixels, wrist: complex, knuckles: complex) -> Square:
        """From the body model's rough idea of a hand."""
        rough = Square(knuckles, 5.4 * (knuckles - wrist)).raised(0.1 / 2.7)
        (values,) = self._recrop(rough.cut(frame, self._recrop.size))
        centre, bottom = rough.place(_points(values.reshape(2, 2)), self._recrop.size)
        return Square(centre, 2 * (centre - bottom)).raised(0.1)

    def hand(self, frame: Pixels, square: Square) -> Found | None:
        values, presence = self._hand(square.cut(frame, self._hand.size))
        if presence.item() < _PRESENT:
            return None
        points = square.place(_points(values.reshape(21, 3)), self._hand.size)
        knuckles = (points[5] + 2 * points[9] + points[13]) / 4
        following = Square.around(points[_PALM], knuckles - points[0], 2.0).raised(0.05)
        return Found(points, presence.item(), following)

    def face(self, frame: Pixels, square: Square) -> Found | None:
        values, logit = self._face(square.cut(frame, self._face.size))
        if (presence := _sigmoid(logit).item()) < _PRESENT:
            return None
        points = square.place(_points(values.reshape(468, 3)), self._face.size)
        up = points[10] - points[152]  # from chin to forehead, which a profile shows too
        return Found(points, presence, Square.around(points, up, 1.5))


def _body_square(hips: complex, top: complex) -> Square:
    return Square(hips, 2.5 * (top - hips))


def _points(values: Scores) -> Points:
    return np.asarray(values[..., 0] + 1j * values[..., 1], np.complex128)


def _sigmoid(logits: Scores) -> Scores:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


def _sharpened(points: Points, heat: Scores, size: int) -> Points:
    """Each point moved to the centre of the heat around it, where the heat map is sure."""
    cells = len(heat)
    scaled = points * cells / size
    columns = np.floor(scaled.real).astype(int)[:, None, None] + _HEAT_WINDOW
    rows = np.floor(scaled.imag).astype(int)[:, None, None] + _HEAT_WINDOW[:, None]
    inside = (columns >= 0) & (columns < cells) & (rows >= 0) & (rows < cells)
    layers = np.arange(len(points))[:, None, None]
    weights = _sigmoid(heat[rows % cells, columns % cells, layers]) * inside
    sure = (weights.max((1, 2)) >= _PRESENT) & inside[:, 3, 3]
    centres = (weights * (columns + 1j * rows)).sum((1, 2)) / weights.sum((1, 2)).clip(1e-6)
    return np.where(sure, centres * size / cells, points)


def _quickened(content: bytes, outputs: Sequence[int]) -> bytes:
    """The model with only these outputs, and its wide 1x1 convolutions in 8 bits.

    That takes a third off the hand model's time, and moves its points by a thousandth of the crop.
    """
    model = tflite.ModelT.InitFromPackedBuf(content, 0)
    (graph,) = model.subgraphs
    # Weights are stored as float16, and each has an operator that widens it.
    stored = {operator.outputs[0]: operator.inputs[0] for operator in graph.operators}

    def values(tensor: int) -> Scores:
        data = model.buffers[graph.tensors[tensor].buffer].data
        return np.frombuffer(data, np.float16).astype(np.float32)

    def replace(tensor: int, array: NDArray[Any], kind: int) -> None:
        model.buffers[graph.tensors[tensor].buffer].data = array.ravel().view(np.uint8)
        graph.tensors[tensor].type = kind

    graph.outputs = [graph.outputs[output] for output in outputs]
    needed, kept = set(graph.outputs), []
    for operator in reversed(graph.operators):
        if not needed.intersection(operator.outputs):
            continue
        code = model.operatorCodes[operator.opcodeIndex].deprecatedBuiltinCode
        if code == tflite.BuiltinOperator.CONV_2D:
            image, kernel, bias = operator.inputs
            filters, side, _, channels = graph.tensors[kernel].shape
            if side == 1 and channels >= _WIDE:
                kernel, bias = stored[kernel], stored[bias]
                weights = values(kernel).reshape(filters, channels)
                steps = graph.tensors[kernel].quantization = tflite.QuantizationParametersT()
                steps.scale = abs(weights).max(1).clip(1e-8) / 127
                steps.zeroPoint = np.zeros(filters, np.int64)
                rounded = np.round(weights / steps.scale[:, None]).astype(np.int8)
                replace(kernel, rounded, tflite.TensorType.INT8)
                replace(bias, values(bias), tflite.TensorType.FLOAT32)
                operator.inputs = [image, kernel, bias]
        needed.update(operator.inputs)
        kept.append(operator)
    graph.operators = kept[::-1]
    builder = flatbuffers.Builder(len(content))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
