// What lies under a pixel.

/** [x, y] in CSS pixels, and the depth. */
function toScreen(eye, point) {
  const [x, y, z] = toLocal(eye, point);
  return [eye.width / 2 + (eye.focal * x) / z, eye.height / 2 + (eye.focal * y) / z, z];
}

/** The index of the camera whose outline is under a pixel, or null. Of several, that with the nearest middle. */
function pickView(views, eye, x, y) {
  let best = { index: null, gap: Infinity };
  views.forEach((view, index) => {
    const outline = [view.position, ...view.corners].map((point) => toScreen(eye, point));
    if (outline.some(([, , depth]) => depth <= 0)) return;
    const middle = scale(add(outline[1], outline[3]), 0.5);
    const away = ([u, v]) => Math.hypot(u - middle[0], v - middle[1]);
    const gap = away([x, y]);
    if (gap < Math.max(10, 0.9 * Math.max(...outline.map(away))) && gap < best.gap) best = { index, gap };
  });
  return best.index;
}

/** The index of the foremost visible point around a pixel, or null. */
function pickPoint(cloud, eye, x, y, settings) {
  let best = { index: null, depth: Infinity };
  for (const index of cloud.sample(100_000)) {
    const [u, v, depth] = toScreen(eye, cloud.point(index));
    const near = (u - x) ** 2 + (v - y) ** 2 < 8 ** 2 && depth > 0 && depth < best.depth;
    if (near && cloud.shows(index, eye.position, settings)) best = { index, depth };
  }
  return best.index;
}
