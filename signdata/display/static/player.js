// The one clock of the page. It follows the video when there is one, and the wall clock otherwise.
// Times are seconds from the start of the sample, wherever that lies in its recording.

import { clamp, decodeBase64 } from "./dom.js";

const ROUNDING = 2e-5; // seconds
// A video runs on a little after it is told to pause, so it is paused this many seconds before the
// last frame, and the frames that remain are sought one by one.
const BRAKING = 0.04;

export class Player extends EventTarget {
  time = 0;
  duration = 0;
  fps = 25;
  frames = 1;
  rate = 1;
  playing = false;
  loop = false;
  #video;
  #source = null;
  #times = null; // when each frame appears and, last, when it ends; null at a steady rate
  #stretch = null; // the first and last frame of the annotation that is playing or paused
  #lastTick = 0;
  #request = 0;
  #behind = false;

  constructor(video) {
    super();
    this.#video = video;
    video.addEventListener("loadedmetadata", () => this.#ready());
    video.addEventListener("seeked", () => this.#catchUp());
    video.addEventListener("error", () => this.#fallBack());
    // A hidden tab gets no animation frames, and would run on into the next sentence.
    for (const event of ["timeupdate", "ended"]) video.addEventListener(event, () => this.#advance());
  }

  get frame() {
    return this.#frameAt(this.time);
  }

  timeOf(frame) {
    const within = clamp(frame, 0, this.frames);
    return this.#times?.[within] ?? within / this.fps;
  }

  /** A moment at which the frame is surely shown: on its edge, a browser may show the one before. */
  insideOf(frame) {
    const time = this.timeOf(frame);
    return time + Math.min(this.timeOf(frame + 1) - time, 1 / this.fps) / 2;
  }

  load({ video, duration, fps }, time = 0) {
    this.pause();
    this.#times = video?.times;
    const frames = video ? video.times.length - 1 : Math.max(1, Math.round(duration * fps));
    Object.assign(this, { duration, fps, frames });
    this.#open(video);
    this.seek(time);
  }

  seek(time) {
    this.#stretch = null;
    this.#show(this.#frameAt(time));
  }

  step(frames) {
    this.pause();
    this.seek(this.timeOf(this.frame + frames));
  }

  /** Play just the frames that start within {start, end}, or else go on from here. */
  play(annotation = null) {
    if (annotation) {
      this.#stretch = this.#framesOf(annotation);
      this.#show(this.#stretch.first);
    } else {
      // After an annotation comes the rest of the sample, and after that its start.
      if (this.frame === this.#bounds.last && !this.loop) this.#stretch = null;
      if (this.frame === this.#bounds.last) this.#show(this.#bounds.first);
    }
    this.playing = true;
    this.#lastTick = performance.now();
    cancelAnimationFrame(this.#request);
    this.#animate();
  }

  pause() {
    if (!this.playing) return;
    this.playing = false;
    this.#show(this.frame);
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  setRate(rate) {
    this.rate = this.#video.defaultPlaybackRate = this.#video.playbackRate = rate;
  }

  /** Where the sample starts in the video. One that was encoded for it has its first frame at 0. */
  get #start() {
    return this.#source.start ?? -this.timeOf(0);
  }

  get #bounds() {
    return this.#stretch ?? { first: 0, last: this.frames - 1 };
  }

  get #braking() {
    return this.time >= this.timeOf(this.#bounds.last) - BRAKING * this.rate;
  }

  /** Whether the video shows the clock's frame. */
  get #settled() {
    return !this.#behind && this.#video.readyState > 0 && !this.#video.seeking;
  }

  #frameAt(time) {
    let [first, last] = [0, this.frames - 1];
    while (first < last) {
      const middle = Math.ceil((first + last) / 2);
      if (this.timeOf(middle) <= time + ROUNDING) first = middle;
      else last = middle - 1;
    }
    return first;
  }

  /** One in which no frame starts has the frame that is shown meanwhile. */
  #framesOf({ start, end }) {
    const [shown, last] = [start, Math.max(start, end - 2 * ROUNDING)].map((time) => this.#frameAt(time));
    return { first: Math.min(shown + (this.timeOf(shown) < start - ROUNDING), last), last };
  }

  #show(frame) {
    this.#video.pause();
    this.time = this.timeOf(frame);
    this.#behind = true;
    this.#catchUp();
    this.dispatchEvent(new Event("change"));
  }

  /** Bring the video to the clock. One seek at a time: Chromium can hang on overlapping ones. */
  #catchUp() {
    if (!this.#behind || !this.#source || !this.#video.readyState || this.#video.seeking) return;
    this.#behind = false;
    this.#video.currentTime = this.#start + this.insideOf(this.frame);
  }

  #roll() {
    // A play() that a pause or a new source interrupts rejects; a real failure raises "error".
    if (!this.#braking && !this.#video.ended) this.#video.play().catch(() => {});
  }

  #animate() {
    this.#advance();
    if (this.playing) this.#request = requestAnimationFrame(() => this.#animate());
  }

  #advance() {
    if (!this.playing) return;
    const now = performance.now();
    const elapsed = ((now - this.#lastTick) / 1000) * this.rate;
    this.#lastTick = now;
    if (this.#source && !this.#settled) return;

    const { frame } = this;
    const { first, last } = this.#bounds;
    const video = this.#video;
    const time = video.paused ? this.time + elapsed : video.currentTime - this.#start;
    if (frame === last && time >= this.timeOf(last + 1)) return this.loop ? this.#show(first) : this.pause();
    if (this.#source && video.paused) {
      // The video waits inside its frame for the clock, so that this frame too gets its time.
      if (time >= this.insideOf(frame)) this.#roll();
      if (video.paused && time >= this.timeOf(frame + 1)) return this.#show(frame + 1);
    }
    this.time = Math.min(time, this.timeOf(last + 1) - 2 * ROUNDING);
    if (this.#braking) video.pause();
    this.dispatchEvent(new Event("change"));
  }

  #open(source) {
    const video = this.#video;
    if (video.src.startsWith("blob:")) URL.revokeObjectURL(video.src);
    this.#source = source;
    if (!source) video.removeAttribute("src");
    else if (source.url) video.src = source.url;
    else video.src = URL.createObjectURL(new Blob([decodeBase64(source.data)], { type: "video/mp4" }));
    video.load();
  }

  #ready() {
    // With a known container and an unknown codec, a browser may play the sound alone.
    if (!this.#video.videoWidth) return this.#fallBack();
    this.#show(this.frame);
  }

  /** The browser cannot play the file as it is: ask for the sample's span as H.264, once. */
  #fallBack() {
    const source = this.#source;
    if (!source) return;
    this.#open(source.fallback ? { url: source.fallback } : null);
    if (!source.fallback) this.dispatchEvent(new CustomEvent("failure", { detail: source.url }));
  }
}
