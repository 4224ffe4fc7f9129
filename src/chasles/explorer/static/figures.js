// Draws the figures. The camera belongs to the user: an answer sets it only the first time.
"use strict";

const figures = [...document.querySelectorAll(".figure")];
const [stage] = figures;
const plotlyConfig = {
  ...JSON.parse(document.querySelector("main").dataset.plotly),
  responsive: false,
  modeBarButtonsToRemove: ["resetCameraDefault3d", "resetCameraLastSave3d", "select2d", "lasso2d"],
};
// Plotly's own button would also put back the first box's proportions.
const resetButton = { name: "Reset the view", icon: Plotly.Icons.home, click: resetCamera };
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
    layout.modebar = { ...layout.modebar, orientation: "v" };
    const modeBarButtonsToAdd = layout.scene ? [resetButton] : [];
    return Plotly.react(figures[i], data, layout, { ...plotlyConfig, modeBarButtonsToAdd });
  }));
}

function resetCamera() {
  Plotly.relayout(stage, { "scene.camera": structuredClone(firstCamera) });
}

function moveCamera(turn, rise, zoom) {
  const { eye, center, up } = keepCamera();
  const [x, y, z] = [..."xyz"].map((axis) => eye[axis] - center[axis]);
  const distance = zoom * Math.hypot(x, y, z);
  const azimuth = Math.atan2(y, x) + turn;
  const elevation = Math.max(-1.5, Math.min(1.5, Math.atan2(z, Math.hypot(x, y)) + rise));
  const across = distance * Math.cos(elevation);
  const next = {
    x: center.x + across * Math.cos(azimuth),
    y: center.y + across * Math.sin(azimuth),
    z: center.z + distance * Math.sin(elevation),
  };
  Plotly.relayout(stage, { "scene.camera": { eye: next, center, up } });
}

stage.addEventListener("keydown", (event) => {
  if (!firstCamera || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Home") resetCamera();
  else if (event.key in MOVES) moveCamera(...MOVES[event.key]);
  else return;
  event.preventDefault();
});

// The wheel alone scrolls the page. A touchpad's pinch arrives as the wheel with Ctrl.
stage.addEventListener("wheel", (event) => {
  event.stopPropagation();
  if (!firstCamera || !event.ctrlKey) return;
  event.preventDefault();
  moveCamera(0, 0, Math.exp(event.deltaY / 500));
}, { capture: true });

// The legend and the toolbar redraw.
for (const type of ["pointerup", "click"]) addEventListener(type, keepCamera, { capture: true });

const sizes = new ResizeObserver((changes) => {
  for (const { target } of changes.filter((change) => change.target.layout)) {
    keepCamera();
    Plotly.relayout(target, { autosize: true });
  }
});
for (const figure of figures) sizes.observe(figure);
