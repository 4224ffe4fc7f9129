// Sends what the user enters to the server, and shows the answers. state.py describes the queries.
"use strict";

const main = document.querySelector("main");
const form = document.querySelector("form");
const controls = [...form.querySelectorAll("[name]")];
const byId = (id) => document.getElementById(id);

const NOTES = {
  current: "",
  late: "Computing…",
  invalid: "No results until the marked entry is corrected.",
  stopped: "The explorer has stopped, so there are no results. Start it again with: " +
    `chasles explore --port ${location.port}`,
  failed: "The explorer could not compute this. Its terminal says why.",
};
const LATE_MS = 250;
const RETRY_MS = 1000;
// Browsers ignore a page that changes its address more often.
const ADDRESS_MS = 200;

// The state is the query that was last answered, and then the edits that have no answer yet.
let answered = location.search.slice(1);
const edits = new Map();
const query = () => [answered, String(new URLSearchParams([...edits]))].filter(Boolean).join("&");
let isAsking = false;
let retryTimer, addressTimer;

function setStatus(status) {
  if (main.dataset.status === status) return;
  main.dataset.status = status;
  byId("status").textContent = NOTES[status];
}

function writeAddress() {
  const address = `${main.dataset.path}?${query()}`;
  if (address === location.pathname + location.search) return false;
  history.replaceState(null, "", address);
  return true;
}

function writeAddressSoon() {
  if (addressTimer || !writeAddress()) return;
  addressTimer = setTimeout(() => {
    addressTimer = null;
    writeAddressSoon();
  }, ADDRESS_MS);
}

// A slider's range grows to hold the number in its box.
function placeSlider(name, value) {
  const slider = byId(`${name}-slider`);
  if (!slider) return;
  slider.ariaValueText = byId(name).value;
  if (slider.valueAsNumber === value) return;
  const { low, high } = slider.dataset;
  slider.min = value < low ? Math.floor(value) : low;
  slider.max = value > high ? Math.ceil(value) : high;
  slider.value = value;
}

function showControl(control, answer) {
  const { name } = control;
  if (control.value !== answer.texts[name]) {
    // After Tab, the next key must still replace the whole text.
    const isSelected = control === document.activeElement &&
      control.selectionEnd - control.selectionStart === control.value.length;
    control.value = answer.texts[name];
    if (isSelected) control.select();
  }
  placeSlider(name, answer.sliders[name]);
  control.classList.toggle("computed", !answer.entered.includes(name));
  control.ariaInvalid = name in answer.errors;
  setText(byId(`${name}-message`), answer.errors[name] ?? answer.notes?.[name] ?? "");
}

// A screen reader would announce even the same text again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showTable([header, ...rows]) {
  const row = (texts, isHeader) => {
    const tr = document.createElement("tr");
    texts.forEach((text, i) => {
      const cell = tr.appendChild(document.createElement(isHeader || !i ? "th" : "td"));
      cell.textContent = text;
      if (isHeader || !i) cell.scope = isHeader ? "col" : "row";
    });
    return tr;
  };
  main.querySelector("thead").replaceChildren(...header.length ? [row(header, true)] : []);
  main.querySelector("tbody").replaceChildren(...rows.map((texts) => row(texts, false)));
}

function show(answer) {
  for (const [name, text] of Object.entries(answer.labels ?? {})) {
    setText(byId(`${name}-label`), text);
  }
  // What was entered after the question is newer than its answer.
  for (const control of controls) if (!edits.has(control.name)) showControl(control, answer);
  for (const fieldset of form.querySelectorAll("fieldset")) fieldset.disabled = false;
  showTable(answer.table);
  return drawFigures(answer.figures);
}

// Returns whether an answer came.
async function askOnce() {
  const sent = [...edits];
  const lateTimer = setTimeout(() => {
    if (main.dataset.status !== "stopped") setStatus("late");
  }, LATE_MS);
  let response, answer;
  try {
    response = await fetch(`${main.dataset.path}.json?${query()}`);
    answer = response.ok && await response.json();
  } catch {
    setStatus("stopped");
    retryTimer = setTimeout(ask, RETRY_MS);
    return false;
  } finally {
    clearTimeout(lateTimer);
  }
  if (!answer) {
    setStatus("failed");
    return false;
  }
  answered = answer.query;
  for (const [name, text] of sent) if (edits.get(name) === text) edits.delete(name);
  writeAddressSoon();
  await show(answer);
  if (Object.keys(answer.errors).length) setStatus("invalid");
  else if (!edits.size) setStatus("current");
  return true;
}

// One question at a time, so that answers cannot pass each other.
async function ask() {
  if (isAsking) return;
  clearTimeout(retryTimer);
  isAsking = main.ariaBusy = true;
  try {
    while (await askOnce() && edits.size);
  } catch (error) {
    setStatus("failed");
    throw error;
  } finally {
    isAsking = main.ariaBusy = false;
  }
}

form.addEventListener("input", ({ target }) => {
  const control = target.closest(".control").querySelector("[name]");
  if (target !== control) control.value = target.value;
  for (const other of controls) {
    if (other.dataset.source !== control.dataset.source) other.classList.add("computed");
  }
  control.classList.remove("computed");
  // The order of the edits counts, and the newest goes last.
  edits.delete(control.name);
  edits.set(control.name, control.value);
  writeAddressSoon();
  ask();
});
form.addEventListener("submit", (event) => event.preventDefault());

// Back returns to the latest values, and so does the menu.
addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (!link) return;
  writeAddress();
  sessionStorage.setItem(main.dataset.path, location.href);
  if (link.closest("nav")) link.href = sessionStorage.getItem(link.pathname) ?? link.pathname;
});

ask();
