// Calls a library that adcc built for wasm32, from Node or a browser, guided by its manifest.
//
//   const m = await load();
//   m.f(...args);  m.f.grad(...args);  const [value, gradient] = m.f.valueAndGrad(...args);
//   const [value, gradient] = m.f.vjp([...args], { seed, shadows });
//   const [value, tape] = m.f.augmented(...args);  m.f.reverse(tape, { seed, shadows });  tape.free();
//
// A vector is a typed array, and an array of any rank is { data, shape }, row-major. Plain arrays of numbers, nested by
// rank, serve as input too. Tuples and lists are arrays, and structs are objects. All are copied in and out.

const CONTEXT = { size: 768, exception: 8, message: 16 }; // adcc_context
const MOST_BYTES = 2 ** 31 - 1;
const [EBADF, ENOSYS] = [8, 52];
const STORAGE = { float64: Float64Array, float32: Float32Array, int64: BigInt64Array, int32: Int32Array, bool: Uint8Array };

/** A failure of the model. Its `name` is that of the Python exception, such as "IndexError". */
export class ModelError extends Error {
  constructor(name, message) {
    super(message);
    this.name = name;
  }
}

// ---- Types, as the manifest gives them

const isActive = (type) => (type.items ? type.items.some(isActive) : type.item ? isActive(type.item) : type.active);
const isChanged = (type) =>
  type.items ? type.items.some(isChanged) : type.item ? isChanged(type.item) : type.written || type.rebound;
const isTyped = (value) => ArrayBuffer.isView(value) && !(value instanceof DataView);
const isSequence = (value) => Array.isArray(value) || isTyped(value);
const product = (shape) => shape.reduce((a, b) => a * b, 1);
const roundUp = (bytes, alignment) => Math.ceil(bytes / alignment) * alignment;

/** That of the C type. A pointer takes 8 bytes, and the derivative of a struct has only its active fields. */
function layoutOf(type, derivative) {
  if (type.kind === "scalar") {
    const size = STORAGE[type.dtype].BYTES_PER_ELEMENT;
    return { size, alignment: size };
  }
  if (!type.items) return { size: 8 + 8 * (type.extents?.length ?? 1), alignment: 8 };
  const drops = derivative && type.fields && isActive(type);
  const members = [];
  let [end, alignment] = [0, 1];
  type.items.forEach((item, position) => {
    if (drops && !isActive(item)) return;
    const inner = layoutOf(item, derivative);
    const offset = roundUp(end, inner.alignment);
    if (!derivative || isActive(item)) members.push({ type: item, key: type.fields?.[position] ?? position, offset });
    [end, alignment] = [offset + inner.size, Math.max(alignment, inner.alignment)];
  });
  return { size: roundUp(end, alignment), alignment, members };
}

/** The value as a typed array of `dtype` holds it. Only a plain number may be rounded, and only to float32. */
function scalar(dtype, value, label, mayRound = true) {
  if (typeof value === "boolean") value = Number(value);
  if (typeof value !== "number" && typeof value !== "bigint") {
    throw new TypeError(`${label} must be a number, not ${value === null ? "null" : typeof value}`);
  }
  if (dtype.startsWith("float")) {
    const near = dtype === "float32" ? Math.fround(Number(value)) : Number(value);
    const rounded = mayRound && typeof value === "number" && Number.isFinite(near);
    if (near == value || Number.isNaN(near) || rounded) return near;
  } else if (typeof value === "bigint" || Number.isSafeInteger(value)) {
    const whole = BigInt(value);
    const held = dtype === "bool" ? whole & 1n : BigInt.asIntN(dtype === "int32" ? 32 : 64, whole);
    if (held === whole) return dtype === "int64" ? whole : Number(whole);
  }
  throw new TypeError(`${label} would lose information in the conversion of ${value} to ${dtype}`);
}

function plain(dtype, held) {
  if (dtype === "bool") return held !== 0;
  return dtype === "int64" && Number.isSafeInteger(Number(held)) ? Number(held) : held;
}

/** The elements and the shape of any form of array. */
function flattened(value, rank, label) {
  let [data, shape] = [[value], []];
  if (!isSequence(value)) {
    if (!isSequence(value?.data) || !Array.isArray(value.shape)) {
      throw new TypeError(`${label} must be an array, or { data, shape }`);
    }
    [data, shape] = [value.data, [...value.shape]];
  }
  while (isSequence(value) && (shape.length < rank ? !data.length || isSequence(data[0]) : isSequence(data[0]))) {
    const extent = data[0]?.length ?? 0;
    if (!data.every((row) => isSequence(row) && row.length === extent)) throw new TypeError(`${label} is not rectangular`);
    shape.push(extent);
    data = data.length === 1 ? data[0] : data.flatMap((row) => Array.from(row));
  }
  if (shape.length !== rank) throw new TypeError(`${label} must have rank ${rank}, but has shape [${shape}]`);
  if (!shape.every((extent) => Number.isSafeInteger(extent) && extent >= 0) || product(shape) !== data.length) {
    throw new TypeError(`${label} has ${data.length} elements, which do not make the shape [${shape}]`);
  }
  return { data, shape };
}

// ---- The library's memory

/** One instance of the module, and its context. A view of its memory is void once that grows, so none is kept. */
class Instance {
  constructor(module, print) {
    const decoder = new TextDecoder();
    const fd_write = (file, pieces, count, written) => {
      const words = Array.from(this.view(Uint32Array, pieces, 2 * count));
      let total = 0;
      for (let k = 0; k < words.length; total += words[k + 1], k += 2) {
        if (words[k + 1]) print(decoder.decode(this.view(Uint8Array, words[k], words[k + 1]), { stream: true }));
      }
      this.view(Uint32Array, written, 1)[0] = total;
      return 0;
    };
    // The C library exits unless it hears that there are no variables and no folders. All else may just fail.
    const environ_sizes_get = (...counts) => (counts.forEach((at) => this.view(Uint32Array, at, 1).fill(0)), 0);
    const absent = Object.fromEntries(WebAssembly.Module.imports(module).map(({ name }) => [name, () => ENOSYS]));
    const system = { ...absent, fd_write, environ_sizes_get, fd_prestat_get: () => EBADF };
    this.exports = new WebAssembly.Instance(module, { wasi_snapshot_preview1: system }).exports;
    this.exports._initialize();
    this.context = this.allocate(CONTEXT.size);
  }

  view(Storage, address, length) {
    return new Storage(this.exports.memory.buffer, address >>> 0, length);
  }

  allocate(bytes) {
    const address = bytes <= MOST_BYTES && this.exports.malloc(Math.max(bytes, 16)) >>> 0;
    if (!address) throw new ModelError("MemoryError", `out of memory: cannot copy ${bytes} bytes into the library`);
    this.view(Uint8Array, address, bytes).fill(0);
    return address;
  }

  pointerAt(address) {
    return this.view(Uint32Array, address, 1)[0];
  }

  text(address) {
    const bytes = this.view(Uint8Array, address);
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  /** What the last call reported. A class of the model's own is named as "module.Qualname:BuiltinBase". */
  failure() {
    const name = this.text(this.pointerAt(this.context + CONTEXT.exception));
    return new ModelError(name.replace(/:\w+$/, "").split(".").at(-1), this.text(this.context + CONTEXT.message));
  }

  descriptor(address, rank) {
    return { data: this.pointerAt(address), shape: Array.from(this.view(BigInt64Array, address + 8, rank), Number) };
  }

  read(type, address, derivative) {
    if (type.kind === "scalar") return plain(type.dtype, this.view(STORAGE[type.dtype], address, 1)[0]);
    if (type.items) {
      const found = new Map();
      for (const member of layoutOf(type, derivative).members) {
        found.set(member.key, this.read(member.type, address + member.offset, derivative));
      }
      const parts = type.items.map((_, position) => found.get(type.fields?.[position] ?? position) ?? null);
      return type.fields ? Object.fromEntries(type.fields.map((field, k) => [field, parts[k]])) : parts;
    }
    const { data, shape } = this.descriptor(address, type.extents?.length ?? 1);
    if (type.item) {
      const { size } = layoutOf(type.item, derivative);
      return Array.from({ length: shape[0] }, (_, k) => this.read(type.item, data + k * size, derivative));
    }
    const copy = this.view(STORAGE[type.dtype], data, product(shape)).slice();
    return shape.length === 1 ? copy : { data: copy, shape };
  }
}

/** The copies that one call works on. */
class Call {
  constructor(instance) {
    this.instance = instance;
    this.blocks = [];
    this.updates = []; // each takes a change back to the caller's value
    this.seen = []; // the caller's arrays, lists and structs
  }

  allocate(bytes) {
    this.blocks.push(this.instance.allocate(bytes));
    return this.blocks.at(-1);
  }

  free() {
    for (const block of this.blocks.splice(0)) this.instance.exports.free(block);
  }

  /** Fills in the descriptor of an array or a list, and gives the address of its zeroed elements. */
  describe(address, shape, elementBytes) {
    const data = this.allocate(product(shape) * elementBytes);
    this.instance.view(BigInt64Array, address, 1 + shape.length).set([data, ...shape].map(BigInt));
    return data;
  }

  /** Copies `owner[key]` in. The role is "argument", "seed" or "shadow". Gives its outline, for `zeros`. */
  write(type, address, owner, key, label, role) {
    const [value, derivative] = [owner[key], role !== "argument"];
    if (derivative && value == null) {
      if (role === "seed") return null;
      throw new TypeError(`${label} is missing`);
    }
    const changed = role === "shadow" || (role === "argument" && isChanged(type));
    if (type.dtype && changed && (type.kind === "scalar" || (type.rebound && !derivative))) {
      this.updates.push(() => (owner[key] = this.instance.read(type, address, derivative)));
    }
    if (type.kind === "scalar") {
      this.instance.view(STORAGE[type.dtype], address, 1)[0] = scalar(type.dtype, value, label);
      return null;
    }
    if (type.kind === "array") return this.writeArray(type, address, value, label, derivative ? changed : type.written);
    if (type.fields ? typeof value !== "object" || !value : !isSequence(value)) {
      throw new TypeError(`${label} must be ${type.fields ? `an object with ${type.fields.join(", ")}` : "an array"}`);
    }
    this.seen.push({ value, label, changed });
    if (type.item) {
      const { size } = layoutOf(type.item, derivative);
      const items = this.describe(address, [value.length], size);
      return Array.from(value, (_, k) => this.write(type.item, items + k * size, value, k, `${label}[${k}]`, role));
    }
    if (!type.fields && value.length !== type.items.length) {
      throw new TypeError(`${label} must have ${type.items.length} items, not ${value.length}`);
    }
    const outline = new Map();
    for (const { type: inner, key, offset } of layoutOf(type, derivative).members) {
      outline.set(key, this.write(inner, address + offset, value, key, label + (type.fields ? `.${key}` : `[${key}]`), role));
    }
    return outline;
  }

  writeArray(type, address, value, label, changed) {
    const Storage = STORAGE[type.dtype];
    const { data, shape } = flattened(value, type.extents.length, label);
    const exact = data[Symbol.toStringTag] === Storage.name;
    if (changed && !exact) throw new TypeError(`${label} is written, so its elements must be in one ${Storage.name}`);
    const copy = this.describe(address, shape, Storage.BYTES_PER_ELEMENT);
    const view = () => this.instance.view(Storage, copy, data.length);
    const mayRound = !isTyped(data);
    view().set(exact ? data : Storage.from(data, (element) => scalar(type.dtype, element, `an element of ${label}`, mayRound)));
    if (changed) this.updates.unshift(() => data.set(view()));
    this.seen.push({ value: data, label, changed });
    return shape;
  }

  /** A shadow of zeros, for an argument with this outline. */
  zeros(type, address, outline) {
    if (type.kind === "array") this.describe(address, outline, STORAGE[type.dtype].BYTES_PER_ELEMENT);
    if (type.item) {
      const { size } = layoutOf(type.item, true);
      const items = this.describe(address, [outline.length], size);
      outline.forEach((inner, k) => this.zeros(type.item, items + k * size, inner));
    }
    for (const member of type.items ? layoutOf(type, true).members : []) {
      this.zeros(member.type, address + member.offset, outline.get(member.key));
    }
  }

  /** The C argument for a value that is passed in, and its outline. */
  input(type, value, label, role) {
    if (type.kind === "scalar") return [scalar(type.dtype, value, label), null];
    const address = this.allocate(layoutOf(type, role !== "argument").size);
    return [address, this.write(type, address, [value], 0, label, role)];
  }

  /** The library checks this too, but it sees only the copies. */
  refuseOverlap() {
    const byBuffer = new Map();
    for (const { value, label, changed } of this.seen) {
      const [key, start, bytes] = isTyped(value) ? [value.buffer, value.byteOffset, value.byteLength] : [value, 0, 1];
      if (!byBuffer.has(key)) byBuffer.set(key, []);
      if (bytes) byBuffer.get(key).push({ start, end: start + bytes, label, changed });
    }
    for (const spans of byBuffer.values()) {
      let reaching = []; // the earlier spans that reach furthest: of all, and of those that change
      for (const span of spans.sort((a, b) => a.start - b.start)) {
        const other = reaching[span.changed ? 0 : 1];
        if (other?.end > span.start) {
          throw new ModelError("ValueError", `${other.label} and ${span.label} overlap, and one of them is written`);
        }
        const further = (earlier) => (earlier?.end > span.end ? earlier : span);
        reaching = [further(reaching[0]), span.changed ? further(reaching[1]) : reaching[1]];
      }
    }
  }
}

// ---- Functions

const tapes = new WeakMap(); // what each live Tape holds
const forgotten = new FinalizationRegistry((free) => free());

/** What `augmented` keeps for `reverse`. The garbage collector frees it too, but knows nothing of its size. */
class Tape {
  constructor(held) {
    tapes.set(this, held);
    forgotten.register(this, held.free, this);
  }

  free() {
    forgotten.unregister(this);
    tapes.get(this)?.free();
    tapes.delete(this);
  }
}

class Compiled {
  constructor(library, entry) {
    Object.assign(this, entry, { library });
    this.active = entry.parameters.filter(({ type }) => isActive(type));
  }

  /** Runs `steps` with a new Call, and frees that. */
  calling(steps) {
    const call = new Call(this.library.instance);
    try {
      return steps(call);
    } finally {
      if (call.instance === this.library.instance) call.free();
    }
  }

  invoke(call, suffix, operands) {
    const { instance } = call;
    call.refuseOverlap();
    let status;
    try {
      status = instance.exports[this.symbol + suffix](instance.context, ...operands);
    } catch (error) {
      // The call was cut short, so nothing in this memory can be trusted. Engines differ in how they say why.
      this.library.restart();
      if (!(error instanceof RangeError) && error?.name !== "InternalError") throw error;
      throw new ModelError("RecursionError", `${this.place}: the JavaScript engine's stack is exhausted`);
    }
    if (this.library.mayPrint) instance.exports.fflush(0);
    if (status) throw instance.failure();
    for (const update of call.updates) update();
  }

  /** The C arguments and then the result's address, the outlines by name, and a reader of the result. */
  forward(call, args) {
    const { parameters, result, place } = this;
    if (!Array.isArray(args)) throw new TypeError(`${place}: vjp takes its arguments in one array`);
    if (args.length > parameters.length) {
      throw new TypeError(`${place}: ${this.name} takes ${parameters.length} arguments, not ${args.length}`);
    }
    const outlines = new Map();
    const operands = parameters.map((parameter, position) => {
      const [value, label] = [args[position] === undefined ? parameter.default : args[position], `${place}: '${parameter.name}'`];
      if (value === undefined) throw new TypeError(`${label} is missing`);
      const [operand, outline] = call.input(parameter.type, value, label, "argument");
      outlines.set(parameter.name, outline);
      return operand;
    });
    if (!result) return [operands, outlines, () => undefined];
    const address = call.allocate(layoutOf(result, false).size);
    return [[...operands, address], outlines, () => call.instance.read(result, address, false)];
  }

  seed(call, { seed, shadows, ...others }) {
    const { result, place } = this;
    for (const name of Object.keys(others)) throw new TypeError(`${place}: the options are seed and shadows, not ${name}`);
    if (!result || !isActive(result)) {
      if (seed == null) return [];
      throw new TypeError(`${place}: ${this.name} returns no floats, so it takes no seed; use shadows`);
    }
    if (seed != null || result.kind === "scalar") return [call.input(result, seed ?? 1, `${place}: the seed`, "seed")[0]];
    if (shadows) return [0];
    throw new TypeError(`${place}: the result is not a scalar, so pass a seed of its shape`);
  }

  /** Their addresses, and a reader of the gradients. */
  shadows(call, outlines, shadows) {
    const given = new Map(Object.entries(shadows ?? {}));
    const names = this.active.map(({ name }) => name);
    for (const name of given.keys()) {
      if (!names.includes(name)) throw new TypeError(`${this.place}: shadows: '${name}' is not among ${names.join(", ")}`);
    }
    const addresses = this.active.map(({ name, type }) => {
      const address = call.allocate(layoutOf(type, true).size);
      if (given.get(name) == null) call.zeros(type, address, outlines.get(name));
      else call.write(type, address, [given.get(name)], 0, `${this.place}: the shadow of '${name}'`, "shadow");
      return address;
    });
    const gradients = () => {
      const found = this.active.map(({ name, type }, k) => [name, call.instance.read(type, addresses[k], true)]);
      return found.length === 1 ? found[0][1] : Object.fromEntries(found);
    };
    return [addresses, gradients];
  }

  primal(args) {
    return this.calling((call) => {
      const [operands, , value] = this.forward(call, args);
      this.invoke(call, "", operands);
      return value();
    });
  }

  /** `grad` without options, and `vjp` with them. */
  combined(args, options) {
    if (!options && !this.has_grad) {
      throw new TypeError(`${this.place}: ${this.name} does not return one float, so it has no grad; use vjp`);
    }
    return this.calling((call) => {
      const [operands, outlines, value] = this.forward(call, args);
      const seed = options ? this.seed(call, options) : [];
      const [shadows, gradients] = this.shadows(call, outlines, options?.shadows);
      this.invoke(call, options ? "_vjp" : "_grad", [...operands, ...seed, ...shadows]);
      return [value(), gradients()];
    });
  }

  augmented(args) {
    return this.calling((call) => {
      const [operands, outlines, value] = this.forward(call, args);
      const address = call.allocate(this.tape.size);
      this.invoke(call, "_augmented", [...operands, address]);
      const borrows = this.parameters.some((each) => !each.modified_between && each.type.kind !== "scalar");
      return [value(), this.tapeOf(call.instance, address, call.blocks.splice(borrows ? 0 : -1), outlines)];
    });
  }

  tapeOf(instance, address, blocks, outlines) {
    const free = () => {
      if (instance !== this.library.instance) return;
      instance.exports[`${this.symbol}_tape_free`](address);
      for (const block of blocks) instance.exports.free(block);
    };
    return new Tape({ owner: this, instance, address, outlines, free });
  }

  reverse(tape, options) {
    const held = tapes.get(tape);
    if (held?.owner !== this || held.instance !== this.library.instance) {
      throw new ModelError("ValueError", `${this.place}: the tape is freed, lost, or from another function`);
    }
    return this.calling((call) => {
      const seed = this.seed(call, options);
      const [shadows, gradients] = this.shadows(call, held.outlines, options.shadows);
      this.invoke(call, "_reverse", [held.address, ...seed, ...shadows]);
      return gradients();
    });
  }

  /** As users see it. */
  callable() {
    const refusal = (mode) => () => {
      throw new TypeError(`${this.place}: JavaScript has no binding for ${mode}; call ${this.symbol}_${mode} as in the header`);
    };
    return Object.assign((...args) => this.primal(args), {
      ...Object.fromEntries(Object.keys(this.modes).map((mode) => [mode, refusal(mode)])),
      grad: (...args) => this.combined(args)[1],
      valueAndGrad: (...args) => this.combined(args),
      vjp: (args, options) => this.combined(args, options ?? {}),
      augmented: (...args) => this.augmented(args),
      reverse: (tape, options) => this.reverse(tape, options ?? {}),
    });
  }
}

// ---- Loading

async function moduleOf(source) {
  if (typeof source === "string") source = new URL(source, import.meta.url);
  if (source instanceof URL && source.protocol === "file:") {
    const files = "node:fs/promises"; // in a variable, so that bundlers leave it alone
    source = await (await import(files)).readFile(source);
  } else if (source instanceof URL) {
    const response = await fetch(source);
    if (!response.ok) throw new Error(`cannot fetch ${source}: status ${response.status}`);
    source = await response.arrayBuffer();
  }
  return source instanceof WebAssembly.Module ? source : WebAssembly.compile(source);
}

/** Node's standard output, or else the console, line by line. */
function usualPrint() {
  if (globalThis.process?.stdout) return (text) => process.stdout.write(text);
  let pending = "";
  return (text) => {
    const lines = (pending + text).split("\n");
    pending = lines.pop();
    for (const line of lines) console.log(line);
  };
}

async function open(manifest, source, print) {
  const module = await moduleOf(source);
  const library = { mayPrint: manifest.may_print, restart: () => (library.instance = new Instance(module, print)) };
  const identify = `${manifest.prefix}_build_id`;
  const instance = WebAssembly.Module.exports(module).some(({ name }) => name === identify) && library.restart();
  if (!instance || instance.text(instance.exports[identify]()) !== manifest.build_id) {
    throw new Error("the library and these bindings come from different builds; use the pair from one build");
  }
  // `await` would call a function named `then`.
  const key = (name) => name.replace(/^then_*$/, "$&_");
  const functions = manifest.functions.map((entry) => [key(entry.name), new Compiled(library, entry).callable()]);
  return Object.defineProperty(Object.fromEntries(functions), "$exports", { get: () => library.instance.exports });
}
