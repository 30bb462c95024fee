// Light and dark. The page follows the system until its switch is pressed.

const DARK_SYSTEM = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  const chosen = document.documentElement.style.colorScheme;
  return chosen ? chosen === "dark" : DARK_SYSTEM.matches;
}

/** @param {() => void} listener For what style sheets cannot colour. */
function onThemeChange(listener) {
  DARK_SYSTEM.addEventListener("change", listener);
  document.addEventListener("theme", listener);
}

function themeSwitch() {
  const control = button("theme", "", () => {
    document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
    document.dispatchEvent(new Event("theme"));
  });
  const label = () => fill(control, isDark() ? "◑ Light" : "◐ Dark");
  onThemeChange(label);
  return label();
}
