// The page: its controls, the strip of views, and when to draw. Names and labels are only ever set as text.

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

class Viewer {
  constructor(data, cloud) {
    this.cloud = cloud;
    this.total = data.total;
    this.sample = cloud.sample(5000).map((index) => cloud.point(index));
    this.views = data.views.map(({ photo, ...view }) => {
      const jpeg = photo && new Blob([fromBase64(photo)], { type: "image/jpeg" });
      return { ...view, jpeg, url: jpeg && URL.createObjectURL(jpeg) };
    });
    this.orbit = new Orbit(ui.canvas);
    this.through = null; // The index of the view that is looked through,
    this.hovered = null; // and of the one under the pointer.
    this.stride = clamp(cloud.count / 1e6, 1, MAX_STRIDE); // While moving. It adapts to the frame rate.

    this.fillControls(data.interior);
    this.listen();
    document.body.dataset.state = "ready";
    this.reset();
    this.startRenderer();
  }

  startRenderer() {
    this.renderer = new Renderer(ui.canvas, this.cloud, this.views);
    this.loadingPhotos = true;
    this.renderer.loadPhotos().finally(() => {
      this.loadingPhotos = false;
      this.redraw();
    });
    this.redraw();
  }

  fillControls(interior) {
    const { cloud, views } = this;
    for (const option of [...ui.colour.options]) if (option.value !== "height" && !cloud[option.value]) option.remove();
    ui["threshold-row"].hidden = !cloud.confidence;
    ui["cull-row"].hidden = !cloud.normals;
    ui["cameras-row"].hidden = !views.length;
    ui.cull.checked = interior;
    ui.panel.open = innerWidth > 640;
    if (views.length) ui.hint.append(" · click a camera to look through it");
    const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
    views.forEach(({ name, url, size }, index) => {
      const button = create("button", { title: name, onclick: () => this.enter(index) });
      button.onpointerenter = () => this.highlight(index);
      button.onpointerleave = () => this.highlight(null);
      const picture = url && { loading: "lazy", alt: name, width: size[0], height: size[1], src: url };
      button.append(picture ? create("img", picture) : create("span", { textContent: name }));
      ui.strip.append(button);
    });
  }

  listen() {
    const steer = (method) => (...offsets) => {
      this.enter(null);
      this.orbit[method](...offsets);
    };
    listenForGestures(ui.canvas, {
      turn: steer("turn"),
      pan: steer("pan"),
      zoom: steer("zoom"),
      hover: (x, y) => this.hover(x, y),
      tap: (x, y) => {
        const index = this.viewAt(x, y);
        if (index === null) this.hover(x, y);
        else this.enter(index);
      },
      doubleTap: (x, y) => {
        const index = this.through === null ? this.pointAt(x, y) : null;
        if (index !== null) steer("centre")(this.cloud.point(index));
      },
    });
    addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const count = this.views.length;
      if (event.key === "Escape") this.leave();
      if (!step || !count || event.altKey || event.metaKey || event.target.matches("input, select")) return;
      event.preventDefault();
      this.enter(this.through === null ? 0 : (this.through + step + count) % count);
    });
    ui.strip.addEventListener("wheel", (event) => (ui.strip.scrollLeft += event.deltaY), { passive: true });
    ui.panel.oninput = () => this.redraw({ changing: true });
    ui.blend.oninput = () => (ui.photo.style.opacity = ui.blend.value);
    ui.reset.onclick = () => this.reset();
    ui.leave.onclick = () => this.leave();
    ui.canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.hover(NaN, NaN);
    ui.canvas.addEventListener("webglcontextlost", (event) => event.preventDefault()); // Asks to have it back.
    ui.canvas.addEventListener("webglcontextrestored", () => this.startRenderer());
    addEventListener("resize", () => this.enter(this.through));
  }

  get settings() {
    return {
      threshold: ui.threshold.valueAsNumber,
      size: 2 ** ui.size.valueAsNumber,
      colouring: ui.colour.value,
      cull: ui.cull.checked,
      cameras: ui.cameras.checked && this.through === null,
      hovered: this.hovered,
    };
  }

  viewAt(x, y) {
    return this.settings.cameras ? pickView(this.views, this.orbit.eye, x, y) : null;
  }

  pointAt(x, y) {
    return pickPoint(this.cloud, this.orbit.eye, x, y, this.settings);
  }

  hover(x, y) {
    const index = this.viewAt(x, y);
    const label = this.views[index]?.name ?? this.cloud.labels?.[this.pointAt(x, y)];
    this.highlight(index);
    ui.canvas.classList.toggle("over-camera", index !== null);
    Object.assign(ui.tip, { hidden: label === undefined, textContent: label });
    Object.assign(ui.tip.style, { left: `${x + 14}px`, top: `${y + 14}px` });
  }

  highlight(index) {
    if (index === this.hovered) return;
    this.hovered = index;
    this.redraw();
  }

  /** Look through a view. With null, stop doing so and stay in place. */
  enter(index) {
    const view = this.views[index];
    ui.strip.children[this.through]?.removeAttribute("aria-current");
    ui.photo.hidden = ui.tip.hidden = true;
    ui.through.hidden = !view;
    if (view) {
      if (this.through === null) this.before = this.orbit.goal;
      ui.strip.children[index].setAttribute("aria-current", "true");
      ui.strip.children[index].scrollIntoView({ inline: "nearest" });
      ui["through-name"].textContent = view.name;
      ui["blend-row"].hidden = !view.url;
      if (view.url) Object.assign(ui.photo, { src: view.url, alt: view.name });
      this.orbit.lookThrough(view, this.sample);
    }
    this.through = index;
    this.redraw();
  }

  /** Go back to where the eye was before it entered a view. */
  leave() {
    if (this.through === null) return;
    this.enter(null);
    this.orbit.send(this.before, 110);
  }

  reset() {
    this.enter(null);
    this.orbit.overview(this.sample, this.views);
  }

  /** Ask for a frame. While things move or are `changing`, it may be a coarse one; a full one follows. */
  redraw({ changing = false } = {}) {
    clearTimeout(this.refining);
    ui.canvas.ariaBusy = true;
    this.changing ||= changing;
    this.request ??= requestAnimationFrame((time) => this.frame(time));
  }

  frame(time) {
    const elapsed = time - (this.lastFrame ?? time - 20);
    const moving = this.changing || this.orbit.now !== this.orbit.goal;
    const arrived = this.orbit.advance(elapsed);
    Object.assign(this, { request: null, changing: false, lastFrame: arrived ? null : time });
    if (elapsed > 40 || elapsed < 18) this.stride = clamp(this.stride * (elapsed > 40 ? 1.4 : 0.97), 1, MAX_STRIDE);
    const stride = moving ? Math.round(Math.min(this.stride, 1 + this.cloud.count / 100_000)) : 1;

    const [{ eye }, { settings }] = [this.orbit, this];
    this.renderer.draw(eye, settings, stride);
    this.describe(settings);
    if (!arrived) return this.redraw();
    this.placePhoto(eye);
    if (stride > 1) this.refining = setTimeout(() => this.redraw(), 150);
    else ui.canvas.ariaBusy = this.loadingPhotos;
  }

  describe({ threshold, size }) {
    const shown = this.cloud.countFrom(threshold);
    const lines = [(shown < this.total ? `${shown.toLocaleString("en")} of ` : "") + counted(this.total, "point")];
    if (this.views.length) lines.push(counted(this.views.length, "view"));
    ui.counts.textContent = lines.join("\n");
    ui["threshold-value"].value = `≥ ${(threshold / 100).toFixed(2)}`;
    ui["size-value"].value = `${size.toFixed(2)}×`;
  }

  placePhoto({ width, height, focal }) {
    const view = this.views[this.through];
    if (!view?.url) return;
    const [left, top, right, bottom] = scale(view.window, focal);
    const box = { left: width / 2 + left, top: height / 2 + top, width: right - left, height: bottom - top };
    for (const [side, pixels] of Object.entries(box)) ui.photo.style[side] = `${pixels}px`;
    ui.photo.style.opacity = ui.blend.value;
    ui.photo.hidden = false;
  }
}

try {
  const data = JSON.parse(ui.data.textContent);
  ui.data.textContent = "";
  new Viewer(data, await Cloud.unpack(data.cloud));
} catch (error) {
  document.body.dataset.state = "failed";
  ui.status.textContent = `The scene cannot be shown: ${error.message}.`;
  throw error;
}
