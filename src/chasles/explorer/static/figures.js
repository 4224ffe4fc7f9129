// Draws the figures. The camera belongs to the user: an answer sets it only the first time.
"use strict";

const figures = [...document.querySelectorAll(".figure")];
const [stage] = figures;
const plotlyConfig = {
  ...JSON.parse(document.querySelector("main").dataset.plotly),
  responsive: false,
  modeBarButtonsToRemove: ["resetCameraDefault3d", "resetCameraLastSave3d", "select2d", "lasso2d"],
};
let resetCamera;
// Plotly's own button would also put back the first box's proportions.
const resetButton = { name: "Reset the view", icon: Plotly.Icons.home, click: () => resetCamera() };

async function drawFigures(drawings) {
  const { scene } = drawings[0].layout;
  document.getElementById("hint").hidden = !scene;
  if (stage.layout?.scene) {
    scene.camera = stage.layout.scene.camera;
    scene.dragmode = stage.layout.scene.dragmode;
  }
  await Promise.all(drawings.map(({ data, layout }, i) => {
    figures[i].ariaLabel = layout.title.text;
    layout.modebar = { ...layout.modebar, orientation: "v" };
    const modeBarButtonsToAdd = layout.scene ? [resetButton] : [];
    return Plotly.react(figures[i], data, layout, { ...plotlyConfig, modeBarButtonsToAdd });
  }));
  if (scene) resetCamera ??= attachTurntable(stage);
}

const sizes = new ResizeObserver((changes) => {
  for (const { target } of changes) if (target.layout) Plotly.relayout(target, { autosize: true });
});
for (const figure of figures) sizes.observe(figure);
