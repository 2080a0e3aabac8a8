// The video with its skeleton, the figure that can be turned, and close-ups of hands and face.

import { byId, clamp, element } from "./dom.js";
import { drawPart, surface } from "./skeleton.js";
import { isDark } from "./theme.js";

// In the order in which they face the viewer.
const CLOSE_UPS = { right_hand: "Right hand", face: "Face", left_hand: "Left hand" };
const ARROWS = { ArrowLeft: [-10, 0], ArrowRight: [10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] };
const RADIANS = Math.PI / 180;

export class Stage {
  #player;
  #video = null;
  #overlay = null;
  #figure = null;
  #closeUps = [];
  #yaw = 25;
  #pitch = 10;
  #drawn = null;
  #dragged = false;

  constructor(player) {
    this.#player = player;
    player.addEventListener("change", () => player.frame !== this.#drawn && this.draw());
    new ResizeObserver(() => this.draw()).observe(byId("stage"));
    document.addEventListener("themechange", () => this.draw());
    byId("video-pane").addEventListener("click", () => player.toggle());

    const canvas = byId("figure");
    canvas.addEventListener("pointerdown", (event) => {
      this.#dragged = true;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons) this.#turn(this.#yaw + event.movementX / 2, this.#pitch + event.movementY / 2);
    });
    canvas.addEventListener("keydown", (event) => {
      const arrow = ARROWS[event.key];
      // After a drag the arrows still step frames; they turn only for one who tabbed here.
      if (!arrow || this.#dragged) return;
      event.preventDefault();
      this.#turn(this.#yaw + arrow[0], this.#pitch + arrow[1]);
    });
    canvas.addEventListener("blur", () => (this.#dragged = false));
    for (const button of byId("angles").children) {
      button.addEventListener("click", () => this.#turn(+button.dataset.yaw, +button.dataset.pitch));
    }
  }

  get #solid() {
    return this.#figure?.dimensions === 3;
  }

  show(video, overlay, figure) {
    this.#video = video;
    this.#overlay = video && overlay;
    this.#figure = figure;
    byId("stage").hidden = !video && !figure;
    byId("video-pane").hidden = !video;
    byId("figure-pane").hidden = !figure;
    byId("skeleton").hidden = !this.#overlay;
    byId("angles").hidden = !this.#solid;
    if (video) byId("video-pane").style.setProperty("--aspect", video.aspect);

    const canvas = byId("figure");
    canvas.ariaLabel = this.#solid ? "3D keypoints. The arrow keys turn them." : "2D keypoints";
    if (this.#solid) canvas.tabIndex = 0;
    else canvas.removeAttribute("tabindex");

    this.#closeUps = Object.entries(CLOSE_UPS).flatMap(([role, title]) => {
      const part = figure?.parts.find((part) => part.role === role && part.reach);
      return part ? [{ part, title, canvas: element("canvas", { role: "img", "aria-label": title }) }] : [];
    });
    byId("close-ups").replaceChildren(
      ...this.#closeUps.map(({ title, canvas }) =>
        element("div", { class: "pane" }, canvas, element("span", { class: "caption" }, title)),
      ),
    );
    this.draw();
  }

  draw() {
    this.#drawn = this.#player.frame;
    this.#drawOverlay();
    if (!this.#figure) return;
    this.#drawFigure();
    for (const closeUp of this.#closeUps) this.#drawCloseUp(closeUp);
  }

  #turn(yaw, pitch) {
    if (!this.#solid) return;
    this.#yaw = yaw;
    this.#pitch = clamp(pitch, -90, 90);
    this.draw();
  }

  /** The frame of `pose` that belongs to the picture on the screen. */
  #frameOf(pose) {
    const { frame } = this.#player;
    return pose.fps ? Math.floor(this.#player.insideOf(frame) * pose.fps) : frame;
  }

  #drawOverlay() {
    const { context, width, height } = surface(byId("overlay"));
    const pose = this.#overlay;
    if (!pose || byId("skeleton").ariaPressed !== "true") return;
    const { aspect, box, ...picture } = this.#video;
    const high = Math.min(height, width / aspect);
    const wide = high * aspect;
    const [left, top] = [(width - wide) / 2, (height - high) / 2];
    // Keypoints are in the pixels of the whole picture, of which the video shows the box.
    const [across, down] = ["width", "height"].map((side) => picture[side] / (pose[side] ?? picture[side]));
    const place = ({ x, y }) => ({
      x: left + ((x * across - box[0]) / box[2]) * wide,
      y: top + ((y * down - box[1]) / box[3]) * high,
    });
    context.save();
    context.beginPath();
    context.rect(left, top, wide, high);
    context.clip();
    for (const part of pose.parts) {
      const points = pose
        .pointsOf(part, this.#frameOf(pose))
        .map((point) => point && { ...point, ...place(point) });
      drawPart(context, part, points, { dark: true, thickness: Math.max(1.5, high / 190), halo: true });
    }
    context.restore();
  }

  /** A function that places a point on a canvas, turned about `centre`, without perspective. */
  #camera([cx, cy, cz = 0], scale, x, y) {
    const [yaw, pitch] = this.#solid ? [this.#yaw * RADIANS, this.#pitch * RADIANS] : [0, 0];
    return (point) => {
      if (!point) return null;
      const [dx, dy, dz] = [point.x - cx, point.y - cy, point.z - cz];
      const across = dx * Math.cos(yaw) - dz * Math.sin(yaw);
      const depth = dx * Math.sin(yaw) + dz * Math.cos(yaw);
      const down = dy * Math.cos(pitch) - depth * Math.sin(pitch);
      return { ...point, x: x + across * scale, y: y + down * scale };
    };
  }

  #drawFigure() {
    const { context, width, height } = surface(byId("figure"));
    const pose = this.#figure;
    const [wide, high, deep = 0] = pose.extent;
    const scale = 0.8 * Math.min(width / Math.max(wide, deep), height / Math.max(high, deep));
    const place = this.#camera(pose.centre, scale, width / 2, height / 2);
    if (this.#solid) this.#drawFloor(context, place);
    let caption = "No keypoints in this frame";
    for (const part of pose.parts) {
      const points = pose.pointsOf(part, this.#frameOf(pose)).map(place);
      if (points.some(Boolean)) caption = this.#solid ? "3D keypoints · drag to turn" : "2D keypoints";
      drawPart(context, part, points, { dark: isDark(), thickness: clamp(height / 140, 2, 3.5) });
    }
    byId("figure-caption").textContent = caption;
  }

  /** A grid under the figure, without which a turn is hard to read. */
  #drawFloor(context, place) {
    const { centre, extent } = this.#figure;
    const half = Math.max(extent[0], extent[2]) / 2;
    const corner = (u, v) => place({ x: centre[0] + u * half, y: centre[1] + extent[1] / 2, z: centre[2] + v * half });
    Object.assign(context, { strokeStyle: "#8892a640", lineWidth: 1 });
    context.beginPath();
    for (let line = -3; line <= 3; line++) {
      const at = line / 3;
      for (const [from, to] of [[corner(at, -1), corner(at, 1)], [corner(-1, at), corner(1, at)]]) {
        context.moveTo(from.x, from.y);
        context.lineTo(to.x, to.y);
      }
    }
    context.stroke();
  }

  #drawCloseUp({ part, canvas }) {
    const { context, width, height } = surface(canvas);
    const points = this.#figure.pointsOf(part, this.#frameOf(this.#figure));
    const found = points.filter(Boolean);
    if (!found.length) return;
    const centre = ["x", "y", "z"].map((axis) => {
      const values = found.map((point) => point[axis]);
      return (Math.min(...values) + Math.max(...values)) / 2;
    });
    const scale = (0.85 * Math.min(width, height - 18)) / part.reach;
    const place = this.#camera(centre, scale, width / 2, height / 2 + 9);
    drawPart(context, part, points.map(place), { dark: isDark(), thickness: 3 });
  }
}
