// The download button loads its file's twin, which calls saveFile. See download.py.

function saveFile(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
}

document.querySelector(".btn-download-source-button")?.addEventListener("click", (event) => {
  event.preventDefault();
  const twin = document.createElement("script");
  twin.src = `${event.currentTarget.href}.js`;
  document.head.append(twin);
});
