// Every view has an address: the page keeps its state after the #, as KEY=VALUE&KEY=VALUE.
//
// A control never changes the page itself. It calls `address.go`, and one function that was given to
// `address.watch` sets both the controls and the content from `address.get`. So Reload, Back and a
// pasted link all take the same path. Give such controls autocomplete="off".
//
//   address.get("sort")                 its value, or null
//   address.go({sort: "cer", page: ""}) changes these keys and keeps the others; "" removes one
//   address.go({...}, {replace: true})  the same, with no step for Back: for each key typed, say
//   address.watch(draw)                 calls `draw` now, and after every change
//   address.link({row: "7"})            the whole address of that view alone, to copy
const address = (() => {
  const watchers = [];
  const entries = () => [...new URLSearchParams(location.hash.slice(1))];
  const hashOf = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => (value ?? "") !== ""))}`;
  const notify = () => watchers.forEach((draw) => draw());
  addEventListener("hashchange", notify);
  return {
    get: (key) => new Map(entries()).get(key) || null,
    link: (state) => new URL(hashOf(state), location.href).href,
    go(changes, {replace = false} = {}) {
      const hash = hashOf({...Object.fromEntries(entries()), ...changes});
      if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"]({scrollY}, "", hash);
      notify();
    },
    watch(draw) {
      watchers.push(draw);
      draw();
    },
  };
})();

// Moves the focus too, so that the keyboard goes on from there.
function jumpTo(target) {
  target.tabIndex = -1;
  target.scrollIntoView();
  target.focus({preventScroll: true});
}

// A link to a section would replace the state. It becomes one more key instead.
addEventListener("click", (event) => {
  const name = event.target.closest("a[href^='#']")?.getAttribute("href").slice(1);
  if (!name || !byId(name) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  address.go({section: name});
  jumpTo(byId(name));
});

// A link to another page carries this view as `from`, and that page's link back returns to it.
const cameFrom = address.get("from");
function carryView({target}) {
  const link = target.closest("a[href]");
  if (!link?.pathname.endsWith(".html") || link.pathname === location.pathname) return;
  if (link.matches(".back, nav[aria-label=Leaderboard] a")) {
    link.hash = cameFrom ?? link.hash;
    return;
  }
  const [view, state] = [location, link].map(({hash}) => new URLSearchParams(hash.slice(1)));
  if (link.closest("#browser")) view.set("section", "browser");
  if (!view.size) return;
  state.set("from", view);
  link.hash = state;
}
for (const kind of ["click", "auxclick"]) addEventListener(kind, carryView);

// Each step of the history keeps its scroll position. The browser's own would be restored before the
// pictures are drawn, while the page has another height.
history.scrollRestoration = "manual";
const keepPosition = () => history.replaceState({scrollY}, "");
addEventListener("click", keepPosition, {capture: true});
addEventListener("scrollend", keepPosition);

async function picturesDrawn() {
  for (let frames = 0; frames < 120 && document.querySelector("[aria-busy]"); frames++) await new Promise(requestAnimationFrame);
  await Promise.allSettled([...document.images].map((image) => image.decode()));
}

// `target` gives the element that a newly opened address is about, if any. The last one given wins.
const arrivalTargets = [];
const onArrival = (target) => arrivalTargets.unshift(target);

async function arrive() {
  const [kept, hash] = [history.state?.scrollY, location.hash];
  const target = byId(address.get("section")) ?? arrivalTargets.map((find) => find()).find(Boolean);
  if (kept === undefined && target) jumpTo(target);
  const scroll = () => (kept === undefined ? target?.scrollIntoView() : scrollTo(0, kept));
  scroll();
  await picturesDrawn();
  if (location.hash === hash) scroll();
}
for (const kind of ["load", "hashchange"]) addEventListener(kind, arrive);
