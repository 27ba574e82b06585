// Sets the daemon to work on the first flame graph while the rest of the page still loads.
import { askEarly } from "./api.js";
import * as state from "./state.js";

if (state.get("view") !== "growth") askEarly("flame", state.flameParameters());
