"use strict";
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const overview = document.querySelector("#whole img");
const overviews = [overview.src, ...JSON.parse(byId("overviews").textContent)];
const figures = [...document.querySelectorAll(".crop")];
let latest = 0;

const setting = (id, otherwise) => byId(id) ? Number(byId(id).value) : otherwise;
const strength = id => byId(id) ? data.stops[setting(id)] : 1;

function show(id, text) {
  if (!byId(id)) return;
  document.querySelector(`output[for=${id}]`).textContent = text;
  byId(id).setAttribute("aria-valuetext", text);
}

// The inverse of `_packed` in preview.py. It is done once, when the values are first needed.
function unpacked(packed) {
  return packed.values ??= (async () => {
    const text = atob(packed.bytes), zipped = new Uint8Array(text.length);
    for (let k = 0; k < text.length; k++) zipped[k] = text.charCodeAt(k);
    const stream = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const values = new Float64Array(bytes.length / 2);
    for (let k = 0; k < values.length; k++) {
      values[k] = packed.start + packed.step * (256 * bytes[k] + bytes[values.length + k]);
    }
    return values;
  })();
}

// The change to a pixel's brightness is the mean of those to its R, G and B, and the rest is to its colour.
function denoised(noisy, change, luma, chroma) {
  const result = new Float64Array(noisy.length), [lowest, highest] = data.limits ?? [];
  for (let k = 0; k < noisy.length; k++) {
    const first = k - k % 3;
    const mean = byId("chroma") ? (change[first] + change[first + 1] + change[first + 2]) / 3 : change[k];
    const value = noisy[k] + luma * mean + chroma * (change[k] - mean);
    result[k] = data.limits ? Math.min(highest, Math.max(lowest, Math.round(value))) : value;
  }
  return result;
}

function paint(canvas, values, black, white) {
  const image = new ImageData(canvas.width, canvas.height), count = canvas.width * canvas.height;
  const samples = values.length / count, gain = 255 / (white - black);
  image.data.fill(255);
  for (let k = 0; k < count; k++) {
    for (let c = 0; c < 3; c++) image.data[4 * k + c] = (values[samples * k + c % samples] - black) * gain;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function command(luma, chroma) {
  const flags = byId("chroma") ? {luma, chroma} : {strength: luma};
  const changed = Object.entries(flags).filter(([, value]) => value !== 1);
  return [data.command, ...changed.map(([name, value]) => `--${name} ${value}`)].join(" ");
}

async function update() {
  const turn = ++latest, luma = strength("luma"), chroma = strength("chroma"), place = setting("place", 0);
  const channel = data.channels[setting("channel", 0)], plane = setting("channel", 0) * data.places.length + place;
  const variant = `${Math.max(1, luma)},${Math.max(1, chroma)}`;
  const crops = await Promise.all(
    data.planes[plane].map(crop => Promise.all([unpacked(crop.noisy), unpacked(crop.changes[variant])]))
  );
  if (turn !== latest) return;  // a control has moved again
  crops.forEach(([noisy, change], k) => {
    const result = denoised(noisy, change, Math.min(1, luma), Math.min(1, chroma));
    paint(figures[k].querySelector(".noisy"), noisy, channel.black, channel.white);
    paint(figures[k].querySelector(".denoised"), result, channel.black, channel.white);
    paint(figures[k].querySelector(".removed"), noisy.map((value, i) => value - result[i]), -channel.reach, channel.reach);
  });
  overview.src = overviews[plane];
  show("luma", luma);
  show("chroma", chroma);
  show("place", data.places[place]);
  byId("reach").textContent = `±${channel.reach}`;
  byId("stretch").textContent = channel.remark;
  byId("command").textContent = command(luma, chroma);
}

function arrange() {
  const zoom = setting("zoom"), crops = document.querySelector(".crops");
  crops.style.setProperty("--split", `${setting("split")}%`);
  crops.style.setProperty("--zoom", zoom);
  crops.classList.toggle("enlarged", zoom * figures[0].querySelector("canvas").width > data.side);
}

for (const compare of document.querySelectorAll(".compare")) {
  compare.onpointerdown = compare.onpointermove = event => {
    if (!event.buttons) return;
    const box = compare.getBoundingClientRect();
    byId("split").value = 100 * (event.clientX - box.left) / box.width;
    arrange();
  };
}
byId("controls").oninput = event => ["split", "zoom"].includes(event.target.id) ? arrange() : update();
arrange();
update();
