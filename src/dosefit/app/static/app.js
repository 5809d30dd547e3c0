"use strict";
{
  const STOPPED = "dosefit does not answer. Check that its window is still open. What you typed is still here.";
  const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const fields = (form) => new URLSearchParams(new FormData(form));
  const drawPlots = () => document.dispatchEvent(new Event("plots-added"));

  // A form stays on the page until it is saved, so that no fault loses what was typed.
  async function send(address, form) {
    const body = form.enctype === "multipart/form-data" ? new FormData(form) : fields(form);
    try {
      const response = await fetch(address, { method: "POST", body, headers: { accept: "application/json" } });
      const isOurs = response.headers.get("content-type") === "application/json";
      return isOurs ? await response.json() : { message: await response.text() };
    } catch {
      return { message: STOPPED };
    }
  }

  function say(form, { message, confirm, advice }) {
    const place = form.querySelector(".outcome");
    if (confirm && place.querySelector("input")?.value === confirm) return; // keep its tick
    place.replaceChildren();
    if (message) place.append(make("p", { className: confirm || advice ? "query" : "fault", textContent: message }));
    if (confirm) {
      const label = make("label", { className: "tick" });
      label.append(make("input", { type: "checkbox", name: "confirmed", value: confirm }), " Yes, this is right");
      place.append(label);
    }
  }

  function busy(form, isBusy) {
    form.ariaBusy = isBusy;
    form.querySelector(":scope > .waiting")?.remove();
    if (!isBusy || !form.dataset.busy) return;
    const note = make("p", { className: "waiting", role: "status" });
    note.append(make("progress", { ariaLabel: form.dataset.busy }), ` ${form.dataset.busy}`);
    form.append(note);
  }

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (form.dataset.live && !form.hasAttribute("action")) return event.preventDefault();
    if (form.method !== "post") return busy(form, true);
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    const bytes = all("[type=file]", form).flatMap((input) => [...input.files]).reduce((sum, file) => sum + file.size, 0);
    if (bytes > form.dataset.mostBytes) return say(form, { message: form.dataset.tooLarge });
    busy(form, true);
    const answer = await send(form.action, form);
    if (answer.location) return location.assign(answer.location);
    busy(form, false);
    say(form, answer);
    form.querySelector(".outcome input")?.focus();
    form.querySelector(".outcome").scrollIntoView({ block: "nearest" });
  });
  addEventListener("pageshow", (event) => event.persisted && location.reload());

  // Calls `work` once typing pauses, and `show` only for the latest of its answers.
  function whileTyping(form, pauseMs, work, show) {
    let timer, latest = 0;
    const start = (event) => {
      if (event.target.name === "confirmed") return;
      const own = ++latest;
      clearTimeout(timer);
      timer = setTimeout(async () => {
        const answer = await work();
        if (own === latest) show(answer);
      }, pauseMs);
    };
    form.addEventListener("input", start);
    form.addEventListener("reset", start);
    form.addEventListener("submit", () => form.method === "post" && ++latest);
  }

  async function load(address) {
    try {
      const response = await fetch(address);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (response.ok) return page.body;
      throw new RangeError((page.querySelector("main [role=alert]") ?? page.body).textContent);
    } catch (error) {
      const body = make("div");
      body.append(make("p", { className: "fault", role: "alert", textContent: error instanceof RangeError ? error.message : STOPPED }));
      return body;
    }
  }

  function replace(id, body) {
    const [part, fresh] = [document.getElementById(id), body.querySelector(`#${id}`) ?? body];
    all(".plot", part).forEach((plot) => window.Plotly?.purge(plot));
    part.replaceChildren(...fresh.childNodes);
    part.toggleAttribute("data-again", fresh.hasAttribute("data-again"));
    part.ariaBusy = false;
    drawPlots();
  }

  for (const form of all("[data-check]")) {
    whileTyping(form, 500, () => send(form.dataset.check, form), (answer) => say(form, answer));
  }
  // What the user has not set follows the day: the time now suits only today.
  for (const time of all("[data-today]")) {
    const day = time.form.elements.day;
    const follow = () => (time.value = day.value === day.max ? time.dataset.today : time.dataset.other);
    day.addEventListener("input", follow);
    time.addEventListener("input", () => day.removeEventListener("input", follow));
  }
  for (const form of all("[data-live]")) {
    const { live, target } = form.dataset;
    const address = () => `${live}?${fields(form)}`;
    form.addEventListener("input", () => (document.getElementById(target).ariaBusy = true));
    whileTyping(form, 120, () => load(address()), (body) => {
      replace(target, body);
      if (form.hasAttribute("action")) history.replaceState(null, "", address());
    });
    if ("warm" in form.dataset) load(address()); // so that the model is fitted before the first change
  }
  all("[data-load]").forEach(async (part) => {
    part.replaceChildren(...(await load(part.dataset.load)).childNodes);
    drawPlots();
  });

  // The worklist, while people are still being checked. Rows do not move under the keyboard.
  async function again() {
    const [part] = all("[data-again]");
    if (part && !part.contains(document.activeElement)) {
      const address = location.href;
      const body = await load(address);
      if (address === location.href) replace(part.id, body);
    }
    setTimeout(again, 700);
  }
  setTimeout(again, 300);

  for (const form of all("form.drop")) {
    const input = form.querySelector("[type=file]");
    input.addEventListener("change", () => input.files.length && form.requestSubmit());
    // Anywhere on the page: a file that misses the box would otherwise replace the app in this tab.
    addEventListener("dragover", (event) => (event.preventDefault(), form.classList.add("over")));
    addEventListener("dragleave", () => form.classList.remove("over"));
    addEventListener("drop", (event) => {
      event.preventDefault();
      form.classList.remove("over");
      input.files = event.dataTransfer.files;
      if (input.files.length) form.requestSubmit();
    });
  }

  // Advice cannot be accepted beside a prescription that it does not know of.
  for (const form of all("form.prescription")) {
    const saved = `${fields(form)}`;
    form.addEventListener("input", () => {
      const unsaved = `${fields(form)}` !== saved;
      all("[data-unsaved]").forEach((note) => (note.hidden = !unsaved));
      all("form.deciding button").forEach((button) => (button.disabled = unsaved));
    });
  }
  all("[data-fill]").forEach((button) => button.addEventListener("click", () => {
    const input = button.form.elements[button.dataset.fill];
    input.value = button.textContent;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }));
  all("[data-print]").forEach((button) => button.addEventListener("click", () => print()));
  all("[data-own-zone]").forEach((input) => (input.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone));
}
