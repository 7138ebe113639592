import { drawCharts } from "./charts.js";
import { bindControls, shareTimeZone } from "./controls.js";
import { followLive } from "./live.js";
import { refresh } from "./refresh.js";

// A page that answered a form is reloaded as a plain page, so that the form is not sent twice.
history.replaceState(null, "", location.href);
bindControls();
drawCharts();
const zoneChanged = shareTimeZone();
if (document.body.dataset.socket) {
  followLive(document.body.dataset.socket);
  if (zoneChanged) refresh();
}
