import "./dispatch.js";
import "./keys.js";
import "./live.js";
import "./modal.js";
import "./requests.js";
import "./times.js";
