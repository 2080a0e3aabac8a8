// Keypoints as the server sends them, and how they are drawn on a canvas.

import { decodeBase64 } from "./dom.js";

// Orange and blue stay apart for colour-blind readers.
const BRIGHT = { body: "#e4e9f2", face: "#c3ccdb", left_hand: "#ffab4a", right_hand: "#56c2ff" };
const DEEP = { body: "#4b566b", face: "#707b8f", left_hand: "#d66a00", right_hand: "#1670d9" };
const WEIGHT = { body: 1, face: 0.45, left_hand: 0.7, right_hand: 0.7 };

export class Pose {
  constructor({ coordinates, confidence, ...description }) {
    Object.assign(this, description);
    this.coordinates = new Float32Array(decodeBase64(coordinates).buffer);
    this.confidence = decodeBase64(confidence);
  }

  /** The points of one part as {x, y, z, confidence}, with null where one is missing. */
  pointsOf(part, frame) {
    return Array.from({ length: part.size }, (_, index) => {
      const point = frame * this.size + part.start + index;
      const at = point * this.dimensions;
      const [x, y, z = 0] = this.coordinates.subarray(at, at + this.dimensions);
      return Number.isFinite(x + y + z) ? { x, y, z, confidence: this.confidence[point] / 255 } : null;
    });
  }
}

/** Clear a canvas and match it to the screen's pixels. Drawing is then in CSS pixels. */
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [wide, high] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== wide || canvas.height !== high) Object.assign(canvas, { width: wide, height: high });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.lineCap = "round";
  return { context, width, height };
}

/** Draw placed points. Doubtful ones are fainter. */
export function drawPart(context, part, points, { dark, thickness, halo = false }) {
  const width = thickness * WEIGHT[part.role];
  const opacity = (confidence) => Math.min(1, 0.2 + 1.6 * confidence);
  const bones = part.edges.map(([a, b]) => [points[a], points[b]]).filter(([a, b]) => a && b);
  const stroke = (colour, lineWidth) => {
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth });
    for (const [a, b] of bones) {
      context.globalAlpha = opacity(Math.min(a.confidence, b.confidence));
      context.beginPath();
      context.moveTo(a.x, a.y);
      context.lineTo(b.x, b.y);
      context.stroke();
    }
  };
  if (halo) stroke("#0006", width + 1.5);
  stroke((dark ? BRIGHT : DEEP)[part.role], width);
  const radius = part.role === "face" && part.edges.length ? width * 0.6 : width * 0.95;
  for (const point of points.filter(Boolean)) {
    context.globalAlpha = opacity(point.confidence);
    context.beginPath();
    context.arc(point.x, point.y, radius, 0, 2 * Math.PI);
    context.fill();
  }
  context.globalAlpha = 1;
}
