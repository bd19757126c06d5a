// The point cloud, unpacked. This is the inverse of packing.py.

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return bytes;
}

/** Inflate `count` rows of integers, which are stored column by column and byte by byte as zigzag differences. */
async function unpack(text, count, Integers) {
  const stream = new Blob([fromBase64(text)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const width = Integers.BYTES_PER_ELEMENT;
  const columns = planes.length / width / count;
  const rows = new Integers(count * columns);
  for (let column = 0; column < columns; column++) {
    for (let row = 0, value = 0; row < count; row++) {
      let code = 0;
      for (let byte = 0; byte < width; byte++) code |= planes[(column * width + byte) * count + row] << (8 * byte);
      rows[row * columns + column] = value = (value + ((code >>> 1) ^ -(code & 1))) | 0;
    }
  }
  return rows;
}

/** Points lie around the origin, most of them within a distance of 1, with +Z up. */
class Cloud {
  static async unpack(packed) {
    const { count, step, run } = packed;
    const [cells, colors, normals, confidence] = await Promise.all([
      unpack(packed.cells, count, Int32Array),
      packed.colors && unpack(packed.colors, count, Uint8Array),
      packed.normals && unpack(packed.normals, count, Int8Array),
      packed.confidence && unpack(packed.confidence, count, Uint8Array),
    ]);
    const positions = new Float32Array(cells.buffer);
    for (let i = 0; i < cells.length; i++) positions[i] = cells[i] * step;
    for (let i = 0; colors && i < colors.length; i += 3) {
      colors[i] += colors[i + 1];
      colors[i + 2] += colors[i + 1];
    }
    const spacing = packed.spacing && new Float32Array(count);
    packed.spacing?.forEach((value, i) => spacing.fill(value * step, i * run, (i + 1) * run));
    const { labels } = packed;
    return Object.assign(new Cloud(), { count, positions, colors, normals, confidence, spacing, labels });
  }

  point(index) {
    return [this.positions[3 * index], this.positions[3 * index + 1], this.positions[3 * index + 2]];
  }

  /** The indices of at most `limit` points. Neighbours are stored together, so these cover the cloud evenly. */
  sample(limit) {
    const stride = Math.ceil(this.count / limit);
    return Array.from({ length: Math.ceil(this.count / stride) }, (_, i) => i * stride);
  }

  /** How many points have a confidence of at least `threshold` percent. */
  countFrom(threshold) {
    if (!this.confidence) return this.count;
    if (!this.histogram) {
      this.histogram = new Uint32Array(101);
      for (let i = 0; i < this.count; i++) this.histogram[this.confidence[i]]++;
    }
    return this.histogram.subarray(threshold).reduce((sum, count) => sum + count, 0);
  }

  /** Whether the point shader draws this point for an eye at `position`. */
  shows(index, position, { threshold, cull }) {
    if (this.confidence && this.confidence[index] < threshold) return false;
    if (!cull) return true;
    const normal = this.normals.subarray(3 * index, 3 * index + 3);
    const sight = add(position, this.point(index), -1);
    return dot(normal, sight) >= BACK_FACE * Math.hypot(...normal) * Math.hypot(...sight);
  }
}
