"use strict";

// The theme button switches between light and dark, and the choice is kept for the other pages.
(() => {
  const root = document.documentElement;
  // Storage throws in a sandboxed frame, where the choice then lasts only for this page.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const saved = withStorage((storage) => storage.getItem("profweld-theme"));
  if (saved) root.dataset.theme = saved;
  document.querySelector("button.theme")?.addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem("profweld-theme", root.dataset.theme));
  });
})();
