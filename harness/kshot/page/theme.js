// The switch between light and dark. The choice lasts through a reload, as part of the page's place in the history.

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  history.replaceState({ theme }, "");
}

byId("theme").onclick = () => {
  const theme = document.documentElement.style.colorScheme;
  setTheme((theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches) ? "light" : "dark");
};
setTheme(history.state?.theme ?? "");
addEventListener("hashchange", () => setTheme(document.documentElement.style.colorScheme));
