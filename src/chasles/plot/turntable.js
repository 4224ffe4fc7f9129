// Moves the camera of a 3D view by pointer, wheel and keys, and keeps it in the layout alone.
// Plotly's own turntable ignores the mouse for half a second after each redrawing. It also carries
// on at the pointer's last speed until the next frame, so that a slow frame throws the view away.
"use strict";

// Returns the function that resets the view.
function attachTurntable(plot) {
  const KEY_STEP = Math.PI / 18;
  const KEYS = {
    ArrowLeft: { turn: KEY_STEP },
    ArrowRight: { turn: -KEY_STEP },
    ArrowUp: { rise: -KEY_STEP },
    ArrowDown: { rise: KEY_STEP },
    "+": { zoom: 0.9 },
    "=": { zoom: 0.9 },
    "-": { zoom: 1 / 0.9 },
  };
  // Straight above or below, the vertical would not say which way is up on the screen.
  const STEEPEST = Math.PI / 2 - 1e-3;
  // The camera sees 45° from top to bottom: this much, at a distance of one.
  const VIEW_HEIGHT = 2 * Math.tan(Math.PI / 8);

  const scene = () => plot._fullLayout.scene;
  const first = structuredClone(scene().camera);
  const reset = () => Plotly.relayout(plot, { "scene.camera": structuredClone(first) });

  // `turn` and `rise` are in radians, and `right` and `down` in heights of the view.
  function move({ turn = 0, rise = 0, zoom = 1, right = 0, down = 0 }) {
    const { sin, cos, atan2, hypot } = Math;
    const { eye, center } = scene().camera;
    const [x, y, z] = [..."xyz"].map((axis) => eye[axis] - center[axis]);
    const distance = zoom * hypot(x, y, z);
    const azimuth = atan2(y, x) + turn;
    const elevation = Math.max(-STEEPEST, Math.min(STEEPEST, atan2(z, hypot(x, y)) + rise));
    const [ca, sa, ce, se] = [cos(azimuth), sin(azimuth), cos(elevation), sin(elevation)];
    const toEye = [ce * ca, ce * sa, se], toLeft = [sa, -ca, 0], toTop = [-se * ca, -se * sa, ce];
    const camera = { eye: {}, center: {}, up: { x: 0, y: 0, z: 1 } };
    [..."xyz"].forEach((axis, i) => {
      const shift = distance * VIEW_HEIGHT * (right * toLeft[i] + down * toTop[i]);
      camera.center[axis] = center[axis] + shift;
      camera.eye[axis] = camera.center[axis] + distance * toEye[i];
    });
    Plotly.relayout(plot, { "scene.camera": camera });
  }

  // The last event of the mouse, or of each finger, that is down.
  const pointers = new Map();
  const apart = (a, b) => Math.max(1, Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY));

  plot.addEventListener("pointerdown", (event) => {
    if (!event.target.matches("canvas")) return;
    // This withholds the drag's mouse events from Plotly, and with them the focus.
    event.preventDefault();
    plot.focus({ preventScroll: true });
    plot.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  });
  plot.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  plot.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const right = (event.clientX - last.clientX) / plot._fullLayout._size.h;
    const down = (event.clientY - last.clientY) / plot._fullLayout._size.h;
    const other = [...pointers.values()].find((each) => each !== event);
    const { dragmode } = scene();
    if (other) {
      move({ zoom: apart(last, other) / apart(event, other), right: right / 2, down: down / 2 });
    } else if (dragmode === "pan" || event.ctrlKey || event.buttons & 2) {
      move({ right, down });
    } else if (dragmode === "zoom" || event.altKey || event.buttons & 4) {
      move({ zoom: Math.exp(2 * down) });
    } else {
      move({ turn: -Math.PI * right, rise: Math.PI * down });
    }
  });
  plot.addEventListener("contextmenu", (event) => event.preventDefault());

  // A swipe that starts up or down scrolls the page.
  plot.style.touchAction = "pan-y";
  for (const type of ["touchstart", "touchmove"]) {
    plot.addEventListener(type, (event) => {
      if (event.target.matches("canvas")) event.stopPropagation();
    }, { capture: true, passive: true });
  }

  // So does the wheel alone. A touchpad's pinch arrives as the wheel with Ctrl.
  plot.addEventListener("wheel", (event) => {
    event.stopPropagation();
    if (!event.ctrlKey) return;
    event.preventDefault();
    move({ zoom: Math.exp(event.deltaY / 500) });
  }, { capture: true });

  plot.tabIndex = 0;
  plot.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Home") reset();
    else if (event.key in KEYS) move(KEYS[event.key]);
    else return;
    event.preventDefault();
  });
  return reset;
}
