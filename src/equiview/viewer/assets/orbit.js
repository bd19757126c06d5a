// Where the eye is, and how it glides to where it is sent.

const USUAL_FOCAL = 2.4; // In half-heights of the canvas: a field of view of 45°.
const FLAT_FOCAL = 500; // So long that perspective vanishes.

/** The directions right, down and forward. Yaw and roll place the first, so looking down is no special case. */
function axesOf({ yaw, pitch, roll }) {
  const level = [Math.cos(yaw), Math.sin(yaw), 0];
  const right = [level[1] * Math.cos(roll), -level[0] * Math.cos(roll), Math.sin(roll)];
  const forward = add(scale(level, Math.cos(pitch)), cross(right, level), Math.sin(pitch));
  return [right, cross(forward, right), forward];
}

function anglesOf([right, , forward]) {
  const yaw = Math.atan2(right[0], -right[1]);
  const level = [Math.cos(yaw), Math.sin(yaw), 0];
  const pitch = Math.atan2(dot(forward, cross(right, level)), dot(forward, level));
  return { yaw, pitch, roll: Math.asin(clamp(right[2], -1, 1)) };
}

/** A state is {target, yaw, pitch, roll, span, focal}: `span` is half the height that is visible at the target. */
class Orbit {
  constructor(canvas) {
    this.canvas = canvas;
    this.reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
  }

  /** The present pose, with its focal length and size in CSS pixels. */
  get eye() {
    const { target, span, focal } = this.now;
    const [axes, distance] = [axesOf(this.now), span * focal];
    const { clientWidth: width, clientHeight: height } = this.canvas;
    return { position: add(target, axes[2], -distance), axes, distance, focal: (focal * height) / 2, width, height };
  }

  /** Head for a state, covering two thirds of the way in each `lag` milliseconds. */
  send(change, lag) {
    this.goal = { ...this.goal, ...change };
    this.now ??= this.goal;
    this.lag = lag;
  }

  /** Move on by `elapsed` milliseconds. Returns whether the eye has arrived. */
  advance(elapsed) {
    const { now, goal } = this;
    const share = this.reducedMotion.matches ? 1 : 1 - Math.exp(-elapsed / this.lag);
    const way = add(goal.target, now.target, -1);
    const next = { target: add(now.target, way, share) };
    let left = Math.hypot(...way) / now.span;
    for (const angle of ["yaw", "pitch", "roll"]) {
      const turn = Math.atan2(Math.sin(goal[angle] - now[angle]), Math.cos(goal[angle] - now[angle]));
      next[angle] = now[angle] + share * turn;
      left += Math.abs(turn);
    }
    for (const length of ["span", "focal"]) {
      const growth = Math.log(goal[length] / now[length]);
      next[length] = now[length] * Math.exp(share * growth);
      left += Math.abs(growth);
    }
    this.now = left * (1 - share) < 0.002 ? goal : next;
    return this.now === goal;
  }

  // Offsets are in CSS pixels.

  turn(right, down) {
    const rate = 4 / Math.min(this.canvas.clientWidth, this.canvas.clientHeight);
    const pitch = clamp(this.goal.pitch - down * rate, -Math.PI / 2, Math.PI / 2);
    this.send({ yaw: this.goal.yaw - right * rate, pitch, roll: 0, focal: USUAL_FOCAL }, 45);
  }

  pan(right, down) {
    const pose = { position: this.goal.target, axes: axesOf(this.goal) };
    const rate = (2 * this.goal.span) / this.canvas.clientHeight;
    this.send({ target: toWorld(pose, [-right * rate, -down * rate, 0]) }, 45);
  }

  /** Come `factor` times closer, keeping what lies at the pixel (x, y) in its place. */
  zoom(factor, x, y) {
    const span = clamp(this.goal.span / factor, 1e-4, 1e3);
    const shift = span / this.goal.span - 1;
    this.pan((x - this.canvas.clientWidth / 2) * shift, (y - this.canvas.clientHeight / 2) * shift);
    this.send({ span }, 70);
  }

  centre(target) {
    const distance = Math.hypot(...add(target, this.eye.position, -1));
    this.send({ target, span: distance / this.goal.focal / 1.5 }, 110);
  }

  /** Look at the whole scene from above and behind the cameras. Far points and far cameras may stay outside. */
  overview(points, views) {
    const gaze = views.reduce((sum, view) => add(sum, view.axes[2], 1 / views.length), [0, 0, 0]);
    const heading = Math.hypot(gaze[0], gaze[1]) > 0.2 ? Math.atan2(gaze[1], gaze[0]) : Math.PI / 2;
    const angles = { yaw: heading + 0.35, pitch: clamp(gaze[2] - 0.3, -0.75, -0.4), roll: 0 };
    const pose = { position: [0, 0, 0], axes: axesOf(angles) };
    const aspect = this.canvas.clientWidth / this.canvas.clientHeight;
    const cloud = points.filter((point) => Math.hypot(...point) < 1.8).map((point) => toLocal(pose, point));
    const cameras = views.flatMap((view) => view.corners).map((corner) => toLocal(pose, corner));

    // A point is in the picture when the eye's (x, y) is within its (x, y) ± depth × tangent: take the tightest eye.
    const fit = (groups) => {
      const limits = [aspect, 1].map((side, axis) => {
        const tangent = (0.82 * side) / USUAL_FOCAL;
        const reach = (sign, [group, share]) => quantile(group.map((p) => sign * p[axis] - tangent * p[2]), share);
        const [low, high] = [-1, 1].map((sign) => Math.max(...groups.map((group) => reach(sign, group))));
        return { middle: (high - low) / 2, distance: (high + low) / 2 / tangent };
      });
      return { limits, distance: Math.max(0.5, limits[0].distance, limits[1].distance) };
    };
    const most = [cloud, cloud.length > 1000 ? 0.99 : 1];
    const alone = fit([most]);
    const together = cameras.length ? fit([most, [cameras, 1]]) : alone;
    const { limits, distance } = together.distance < 3 * alone.distance ? together : alone;
    const target = toWorld(pose, [limits[0].middle, limits[1].middle, 0]);
    this.send({ ...angles, target, span: distance / USUAL_FOCAL, focal: USUAL_FOCAL }, 110);
  }

  /** Stand where a camera stood, with its whole picture in sight, and pivot about what it looks at. */
  lookThrough(view, points) {
    const aspect = this.canvas.clientWidth / this.canvas.clientHeight;
    const angles = anglesOf(view.axes);
    const local = points.map((point) => toLocal(view, point));
    if (view.orthographic) {
      const span = 1.2 * quantile(local.map(([x, y]) => Math.max(Math.abs(x) / aspect, Math.abs(y))), 0.995);
      this.send({ ...angles, target: [0, 0, 0], span: span || 1, focal: FLAT_FOCAL }, 90);
      return;
    }
    const [left, top, right, bottom] = view.window;
    const focal = 0.96 / Math.max(-top, bottom, -left / aspect, right / aspect);
    const inside = ([x, y, z]) => x > left * z && x < right * z && y > top * z && y < bottom * z;
    const distance = quantile(local.filter(inside).map((point) => point[2]), 0.3) ?? 1;
    this.send({ ...angles, target: toWorld(view, [0, 0, distance]), span: distance / focal, focal }, 90);
  }
}
