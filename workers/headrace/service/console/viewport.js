// Fits, zooms and pans a drawing in an element that scrolls.
//
// The two axes have scales of their own, and text has none. So a long or a tall topology is fitted by squeezing its
// boxes one way, and their names stay as large as a box has room for.

const MARGIN = 16;
const LARGEST_SCALE = 1.15;
// A tall drawing is stretched this far sideways, since its boxes then have one line for both name and rate.
const WIDEST_STRETCH = 1.7;
const STEP = 1.4;
// A press that moves further than this is a drag, and no click.
const DRAG_PX = 4;

export class Viewport {
  #canvas;
  #sheet;
  #draw;
  #size = { width: 1, height: 1 };
  // 1 shows everything.
  #zoom = 1;

  // `draw` is called with the scales of x and y.
  constructor(canvas, sheet, draw) {
    [this.#canvas, this.#sheet, this.#draw] = [canvas, sheet, draw];
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => event.pointerType === "mouse" && this.#drag(event));
  }

  resize(size = this.#size) {
    this.#size = size;
    this.#zoomTo(this.#zoom);
  }

  fit() {
    this.#zoomTo(1);
  }

  zoomBy(steps) {
    this.#zoomTo(this.#zoom * STEP ** steps);
  }

  // Near enough to read every box.
  zoomToRead() {
    this.#zoomTo(Math.max(this.#zoom, 0.9 / Math.min(...this.#fitting())));
  }

  #fitting() {
    const fit = (room, length, largest) => Math.min(largest, Math.max(0.01, (room - 2 * MARGIN) / length));
    const scaleY = fit(this.#canvas.offsetHeight, this.#size.height, LARGEST_SCALE);
    return [fit(this.#canvas.offsetWidth, this.#size.width, scaleY < 0.5 ? WIDEST_STRETCH : LARGEST_SCALE), scaleY];
  }

  // The point of the drawing at `around`, or in the middle, stays where it is.
  #zoomTo(zoom, around) {
    const [canvas, fitting] = [this.#canvas, this.#fitting()];
    const [frame, before] = [canvas.getBoundingClientRect(), this.#sheet.getBoundingClientRect()];
    if (!frame.width) return;
    const [x, y] = around ?? [frame.left + frame.width / 2, frame.top + frame.height / 2];
    // Past the size at which both axes are whole, everything grows, text too.
    const whole = LARGEST_SCALE / Math.min(...fitting);
    this.#zoom = Math.min(Math.max(1, zoom), STEP * whole);
    const growth = Math.max(1, this.#zoom / whole);
    const [scaleX, scaleY] = fitting.map((scale) => growth * Math.max(scale, Math.min(LARGEST_SCALE, scale * this.#zoom)));
    Object.assign(this.#sheet.style, { width: `${this.#size.width * scaleX}px`, height: `${this.#size.height * scaleY}px` });
    canvas.classList.toggle("zoomed", this.#zoom > 1);
    this.#draw(scaleX, scaleY);
    const after = this.#sheet.getBoundingClientRect();
    canvas.scrollBy(
      after.left + ((x - before.left) * after.width) / (before.width || 1) - x,
      after.top + ((y - before.top) * after.height) / (before.height || 1) - y,
    );
  }

  #wheel(event) {
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) return;
    event.preventDefault();
    const steps = Math.max(-1, Math.min(1, -event.deltaY / (event.ctrlKey ? 30 : 150)));
    this.#zoomTo(this.#zoom * STEP ** steps, [event.clientX, event.clientY]);
  }

  #drag(press) {
    const [canvas, done] = [this.#canvas, new AbortController()];
    const [left, top] = [canvas.scrollLeft, canvas.scrollTop];
    const move = (event) => {
      const [dx, dy] = [event.clientX - press.clientX, event.clientY - press.clientY];
      if (Math.hypot(dx, dy) < DRAG_PX && !canvas.hasPointerCapture(press.pointerId)) return;
      // The click then goes to the canvas, and picks nothing.
      canvas.setPointerCapture(press.pointerId);
      canvas.scrollTo(left - dx, top - dy);
    };
    addEventListener("pointermove", move, { signal: done.signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => done.abort(), { signal: done.signal });
  }
}
