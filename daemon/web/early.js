// Sets the daemon to work on the first view while the rest of the page still loads.
import { askEarly } from "./api.js";
import * as state from "./state.js";

askEarly("v1/view", state.viewParameters());
