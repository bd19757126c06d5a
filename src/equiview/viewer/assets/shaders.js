// The three programs: points, the cameras' outlines, and their photos.

const BACK_FACE = -0.08; // The cosine beyond which a point faces away. Below zero, since normals are noisy.
const COLOURINGS = ["colors", "height", "confidence", "normals"];

const LENS = `
  uniform mat3 axes;
  uniform vec3 eye;
  uniform vec2 focal;
  uniform float near;

  vec4 project(vec3 world) {
    vec3 local = (world - eye) * axes;
    return vec4(local.x * focal.x, -local.y * focal.y, local.z - 2.0 * near, local.z);
  }`;

const POINT_SHADERS = [
  `${LENS}
  in vec3 position, color, normal;
  in float confidence, spacing;
  uniform float threshold, colouring, cull, pixelsPerUnit;
  uniform vec2 sizes, heights;
  out vec3 tint;

  vec3 ramp(float t) {
    t = clamp(t, 0.0, 1.0) * 3.0;
    vec3 low = mix(vec3(0.42, 0.33, 0.85), vec3(0.16, 0.62, 0.86), min(t, 1.0));
    vec3 high = mix(vec3(0.35, 0.83, 0.55), vec3(1.0, 0.88, 0.35), max(t - 2.0, 0.0));
    return mix(low, high, clamp(t - 1.0, 0.0, 1.0));
  }

  void main() {
    vec3 facing = normal / max(length(normal), 1e-6);
    bool hidden = confidence < threshold || (cull > 0.0 && dot(facing, normalize(eye - position)) < ${BACK_FACE});
    gl_Position = hidden ? vec4(2.0, 2.0, 2.0, 1.0) : project(position);
    gl_PointSize = clamp(spacing * pixelsPerUnit / gl_Position.w, sizes.x, sizes.y);
    if (colouring == 0.0) tint = color / 255.0;
    else if (colouring == 1.0) tint = ramp((position.z - heights.x) / (heights.y - heights.x));
    else if (colouring == 2.0) tint = ramp(confidence / 100.0);
    else tint = vec3(0.95, 0.92, 0.86) * (0.2 + 0.8 * abs(dot(facing, axes * normalize(vec3(-0.5, -0.6, -0.7)))));
  }`,
  `in vec3 tint;
  uniform float rim;
  out vec4 pixel;

  void main() {
    vec2 offset = 2.0 * gl_PointCoord - 1.0;
    float radius2 = dot(offset, offset);
    if (radius2 > 1.0) discard;
    pixel = vec4(tint * (1.0 - rim * radius2 * radius2), 1.0);
  }`,
];

const LINE_SHADERS = [
  `${LENS}
  in vec3 position;
  void main() { gl_Position = project(position); }`,
  `uniform vec3 tint;
  out vec4 pixel;
  void main() { pixel = vec4(tint, 1.0); }`,
];

const PHOTO_SHADERS = [
  `${LENS}
  in vec3 position;
  in vec2 corner;
  out vec2 place;

  void main() {
    gl_Position = project(position);
    place = corner;
  }`,
  `uniform sampler2D atlas;
  in vec2 place;
  out vec4 pixel;

  void main() {
    pixel = texture(atlas, place);
    if (pixel.a < 0.5) discard;
    pixel /= pixel.a;
  }`,
];
