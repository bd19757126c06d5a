// Mouse, pen and touch, as calls to `on`: turn, pan, zoom, tap, doubleTap and hover, all in CSS pixels.

const TAP_SLACK = 5;

function listenForGestures(canvas, on) {
  const pointers = new Map();
  let travelled = 0;
  let lastTap = { time: -Infinity };

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    travelled = pointers.size === 1 && event.button === 0 ? 0 : Infinity;
  });

  canvas.addEventListener("pointermove", (event) => {
    const [here, before] = [[event.offsetX, event.offsetY], pointers.get(event.pointerId)];
    if (!before) return on.hover(...here);
    pointers.set(event.pointerId, here);
    const step = add(here, before, -1);
    travelled += Math.hypot(...step);
    if (travelled <= TAP_SLACK) return;
    const other = [...pointers.values()].find((place) => place !== here);
    if (other) {
      const gap = (place) => Math.max(1, Math.hypot(...add(place, other, -1)));
      on.pan(...scale(step, 0.5));
      on.zoom(gap(here) / gap(before), ...scale(add(here, other), 0.5));
    } else if (event.buttons > 1 || event.shiftKey) {
      on.pan(...step);
    } else {
      on.turn(...step);
    }
  });

  canvas.addEventListener("pointerup", (event) => {
    if (!pointers.delete(event.pointerId) || travelled > TAP_SLACK) return;
    const tap = { time: event.timeStamp, place: [event.offsetX, event.offsetY] };
    const again = tap.time - lastTap.time < 400 && Math.hypot(...add(tap.place, lastTap.place, -1)) < 20;
    (again ? on.doubleTap : on.tap)(...tap.place);
    lastTap = tap;
  });

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33);
    const rate = event.ctrlKey ? 0.01 : 0.0015; // A pinch on a touchpad arrives as a small turn with Ctrl held.
    on.zoom(Math.exp(clamp(-pixels * rate, -0.5, 0.5)), event.offsetX, event.offsetY);
  }, { passive: false });

  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
}
