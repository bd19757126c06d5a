// Draws the cloud and the cameras with WebGL 2.

const MAX_STRIDE = 21; // WebGL allows at most 255 bytes from one vertex to the next.
const ATLAS_SIDE = 2048;
const OUTLINE = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]; // From a camera's apex and its four corners.
const QUAD = [0, 1, 2, 0, 2, 3];

/** A shader program and its vertices. `attributes` maps each input to [a typed array or null, values per vertex]. */
class Layer {
  constructor(gl, sources, attributes) {
    this.gl = gl;
    this.program = gl.createProgram();
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((type, i) => {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, `#version 300 es\nprecision highp float;\n${sources[i]}`);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    });
    gl.bindAttribLocation(this.program, 0, "position");
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(this.program));

    const types = { Float32Array: gl.FLOAT, Uint8Array: gl.UNSIGNED_BYTE, Int8Array: gl.BYTE };
    this.vertices = gl.createVertexArray();
    this.inputs = Object.entries(attributes).flatMap(([name, [values, size]]) => {
      if (!values) return [];
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
      const location = gl.getAttribLocation(this.program, name);
      return { buffer, location, size, type: types[values.constructor.name], bytes: size * values.BYTES_PER_ELEMENT };
    });
  }

  /** Draw every `stride`th of `count` vertices. */
  draw(mode, uniforms, count, { first = 0, stride = 1 } = {}) {
    const { gl } = this;
    gl.useProgram(this.program);
    gl.bindVertexArray(this.vertices);
    for (const { buffer, location, size, type, bytes } of this.inputs) {
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, type, false, bytes * stride, 0);
    }
    for (const [name, value] of Object.entries(uniforms)) {
      const [location, values] = [gl.getUniformLocation(this.program, name), [value].flat(2).map(Number)];
      if (values.length === 9) gl.uniformMatrix3fv(location, false, values);
      else gl[`uniform${values.length}fv`](location, values);
    }
    gl.drawArrays(mode, first, Math.ceil(count / stride));
  }
}

class Renderer {
  constructor(canvas, cloud, views) {
    const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true }); // So that "Save image" works.
    if (!gl) throw new Error("this browser has no WebGL 2, or it is turned off");
    Object.assign(this, { gl, cloud, views });
    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);

    const heights = cloud.sample(5000).map((i) => cloud.point(i)[2]);
    this.heights = [quantile(heights, 0.02), quantile(heights, 0.98) + 1e-6];
    this.points = new Layer(gl, POINT_SHADERS, {
      position: [cloud.positions, 3],
      color: [cloud.colors, 3],
      normal: [cloud.normals, 3],
      confidence: [cloud.confidence, 1],
      spacing: [cloud.spacing, 1],
    });

    const vertices = (make) => Float32Array.from(views.flatMap(make).flat());
    this.outlines = new Layer(gl, LINE_SHADERS, {
      position: [vertices((view) => OUTLINE.map((i) => [view.position, ...view.corners][i])), 3],
    });

    // The photos share one texture, in a grid of square cells.
    this.columns = Math.max(4, Math.ceil(Math.sqrt(views.length)));
    this.cell = Math.floor(ATLAS_SIDE / this.columns);
    const square = [[0, 0], [1, 0], [1, 1], [0, 1]].map((corner) => add([1, 1], corner, this.cell - 2));
    this.photos = new Layer(gl, PHOTO_SHADERS, {
      position: [vertices((view) => QUAD.map((i) => view.corners[i])), 3],
      corner: [vertices((_, n) => QUAD.map((i) => scale(add(this.cellOrigin(n), square[i]), 1 / ATLAS_SIDE))), 2],
    });
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texStorage2D(gl.TEXTURE_2D, 4, gl.RGBA8, ATLAS_SIDE, ATLAS_SIDE);
  }

  cellOrigin(index) {
    return scale([index % this.columns, Math.floor(index / this.columns)], this.cell);
  }

  /** Decode the photos into the texture, a few at a time so that memory stays small. */
  async loadPhotos() {
    const { gl, cell } = this;
    const waiting = [...this.views.entries()].filter(([, view]) => view.jpeg);
    const work = async () => {
      while (waiting.length) {
        const [index, view] = waiting.pop();
        const size = { resizeWidth: cell, resizeHeight: cell, resizeQuality: "medium" };
        const bitmap = await createImageBitmap(view.jpeg, size);
        gl.texSubImage2D(gl.TEXTURE_2D, 0, ...this.cellOrigin(index), gl.RGBA, gl.UNSIGNED_BYTE, bitmap);
        bitmap.close();
      }
    };
    await Promise.all([work(), work(), work(), work()]);
    gl.generateMipmap(gl.TEXTURE_2D);
  }

  /** Draw what the eye sees. With a `stride`, fewer and larger points stand in for the cloud. */
  draw(eye, settings, stride) {
    const { gl, cloud, views } = this;
    const density = Math.min(devicePixelRatio, 2);
    const [width, height] = [eye.width, eye.height].map((side) => Math.round(side * density));
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);

    const focal = [(2 * eye.focal) / eye.width, (2 * eye.focal) / eye.height];
    const lens = { axes: eye.axes, eye: eye.position, focal, near: eye.distance / 100 };

    // A surface's points are as wide as the gaps between them. Loose points are dots, larger when there are few.
    const zoom = settings.size * density * Math.sqrt(stride);
    const dotSize = clamp(90 / cloud.count ** (1 / 3), 2, 10);
    const sizes = scale(cloud.spacing ? [1.5, 16] : [dotSize, dotSize], zoom).map((size) => Math.max(size, 1));
    const uniforms = {
      ...lens,
      sizes,
      pixelsPerUnit: eye.focal * zoom,
      threshold: settings.threshold,
      cull: settings.cull,
      colouring: COLOURINGS.indexOf(settings.colouring),
      heights: this.heights,
      rim: cloud.colors ? 0 : 0.5,
    };
    this.points.draw(gl.POINTS, uniforms, cloud.count, { stride });

    if (!settings.cameras) return;
    this.photos.draw(gl.TRIANGLES, lens, QUAD.length * views.length);
    this.outlines.draw(gl.LINES, { ...lens, tint: [0.56, 0.66, 0.8] }, OUTLINE.length * views.length);
    if (settings.hovered !== null) {
      const first = OUTLINE.length * settings.hovered;
      this.outlines.draw(gl.LINES, { ...lens, tint: [1, 0.71, 0.33] }, OUTLINE.length, { first });
    }
  }
}
