// Draws the figures. The camera belongs to the user: an answer sets it only the first time.
"use strict";

const figures = [...document.querySelectorAll(".figure")];
const [stage] = figures;
const plotlyConfig = {
  ...JSON.parse(document.querySelector("main").dataset.plotly),
  responsive: false,
  scrollZoom: "gl3d",
  modeBarButtonsToRemove: ["resetCameraDefault3d", "select2d", "lasso2d"],
};
const ORBIT_STEP = Math.PI / 18;
// For each key, the change in azimuth and in elevation, and the factor on the distance.
const MOVES = {
  ArrowLeft: [ORBIT_STEP, 0, 1],
  ArrowRight: [-ORBIT_STEP, 0, 1],
  ArrowUp: [0, -ORBIT_STEP, 1],
  ArrowDown: [0, ORBIT_STEP, 1],
  "+": [0, 0, 0.9],
  "=": [0, 0, 0.9],
  "-": [0, 0, 1 / 0.9],
};
let firstCamera;

// Each redrawing puts the camera where the layout says, but Plotly records a drag there only if it
// is a mouse's and ends over the figure. So the layout is told before anything can redraw.
function keepCamera() {
  const camera = stage._fullLayout?.scene?._scene?.getCamera();
  if (camera) stage.layout.scene.camera = camera;
  return camera;
}

function drawFigures(drawings) {
  const { scene } = drawings[0].layout;
  document.getElementById("hint").hidden = !scene;
  stage.tabIndex = scene ? 0 : -1;
  if (scene) {
    firstCamera ??= structuredClone(scene.camera);
    scene.camera = keepCamera() ?? scene.camera;
    scene.dragmode = stage.layout?.scene.dragmode ?? scene.dragmode;
  }
  return Promise.all(drawings.map(({ data, layout }, i) => {
    figures[i].ariaLabel = layout.title.text;
    return Plotly.react(figures[i], data, layout, plotlyConfig);
  }));
}

function moved(camera, [turn, rise, zoom]) {
  const { eye, center } = camera;
  const [x, y, z] = [..."xyz"].map((axis) => eye[axis] - center[axis]);
  const distance = zoom * Math.hypot(x, y, z);
  const azimuth = Math.atan2(y, x) + turn;
  const elevation = Math.max(-1.5, Math.min(1.5, Math.atan2(z, Math.hypot(x, y)) + rise));
  const across = distance * Math.cos(elevation);
  return {
    center,
    eye: {
      x: center.x + across * Math.cos(azimuth),
      y: center.y + across * Math.sin(azimuth),
      z: center.z + distance * Math.sin(elevation),
    },
  };
}

stage.addEventListener("keydown", (event) => {
  const camera = keepCamera();
  const move = MOVES[event.key];
  if (!camera || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!move && event.key !== "Home") return;
  event.preventDefault();
  const next = move ? moved(camera, move) : structuredClone(firstCamera);
  Plotly.relayout(stage, { "scene.camera": next });
});

// The legend and the toolbar redraw.
for (const type of ["pointerup", "click"]) addEventListener(type, keepCamera, { capture: true });

const sizes = new ResizeObserver((changes) => {
  for (const { target } of changes.filter((change) => change.target.layout)) {
    keepCamera();
    Plotly.relayout(target, { autosize: true });
  }
});
for (const figure of figures) {
  sizes.observe(figure);
  // The wheel alone scrolls the page.
  const scroll = (event) => event.ctrlKey || event.stopPropagation();
  figure.addEventListener("wheel", scroll, { capture: true, passive: true });
}
