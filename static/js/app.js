import { drawCharts } from "./charts.js";
import { bindControls, shareTimeZone } from "./controls.js";
import { followLive } from "./live.js";
import { refresh } from "./refresh.js";

bindControls();
drawCharts();
const zoneChanged = shareTimeZone();
if (document.body.dataset.socket) {
  followLive(document.body.dataset.socket);
  if (zoneChanged) refresh();
}
