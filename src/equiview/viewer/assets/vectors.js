// Arithmetic on plain arrays.

const add = (a, b, factor = 1) => a.map((value, i) => value + factor * b[i]);
const scale = (a, factor) => a.map((value) => value * factor);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const quantile = (values, share) => Float64Array.from(values).sort()[Math.round(share * (values.length - 1))];

// A pose is {position, axes}. Its axes are the directions right, down and forward in the world.
const toLocal = (pose, point) => pose.axes.map((axis) => dot(axis, point) - dot(axis, pose.position));
const toWorld = (pose, local) => pose.axes.reduce((sum, axis, i) => add(sum, axis, local[i]), pose.position);
