// Fits the curve of ../model.py by gradient descent, in WebAssembly. It needs adcc-compiler[zig]. In this folder:
//
//     adcc build ../model.py --target wasm32
//     node fit.mjs

import { load } from "./model_bindings.mjs";

const { predict, loss } = await load();

const t = Float64Array.from({ length: 200 }, (_, i) => 0.025 * i);
const y = predict([2.0, 0.5, 3.0], t).map((exact, i) => exact + 0.02 * Math.sin(i * i));

let p = [1.0, 1.0, 2.5];
for (let step = 0; step <= 400; step++) {
  const [value, gradient] = loss.valueAndGrad(p, t, y);
  if (step % 100 === 0) console.log(`step ${step}: loss ${value.toFixed(6)}`);
  p = p.map((parameter, k) => parameter - 0.5 * gradient[k]);
}
console.log(`amplitude ${p[0].toFixed(3)}, decay ${p[1].toFixed(3)}, frequency ${p[2].toFixed(3)}`);
if (Math.hypot(p[0] - 2.0, p[1] - 0.5, p[2] - 3.0) > 0.02) process.exitCode = 1;

try {
  loss(p, t, y.subarray(1));
} catch (error) {
  console.log(`${error.name}: ${error.message}`);
}
