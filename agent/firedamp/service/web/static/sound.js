// The page's sound. A browser allows none before a click, so the button says when it is off.

import { byId, put } from "./elements.js";

// Seconds until it repeats, and its notes as [start, length, hertz].
const TUNES = {
  exceeded: [1.2, [[0, 0.2, 988], [0.25, 0.2, 740], [0.5, 0.2, 988], [0.75, 0.2, 740]]],
  warning: [4, [[0, 0.25, 660], [0.4, 0.25, 660]]],
  blind: [15, [[0, 0.4, 440], [0.45, 0.6, 330]]],
};

const audio = new AudioContext();
let muted = false;
let wanted = null;
let playing = null; // { tune, source }

/** Loops in the audio thread, since a browser slows the timers of a hidden tab. */
function play(tune, loop) {
  const [seconds, notes] = TUNES[tune];
  const rate = audio.sampleRate;
  const buffer = audio.createBuffer(1, seconds * rate, rate);
  const samples = buffer.getChannelData(0);
  for (const [start, length, hertz] of notes) {
    for (let i = 0; i < length * rate; i++) {
      const fade = Math.min(1, (100 * i) / rate, 100 * (length - i / rate));
      samples[Math.round(start * rate) + i] = 0.6 * fade * Math.sin((2 * Math.PI * hertz * i) / rate);
    }
  }
  const source = new AudioBufferSourceNode(audio, { buffer, loop });
  source.connect(audio.destination);
  source.start();
  return { tune, source };
}

const audible = () => audio.state === "running" && !muted;

/** Sounds this tune until another is asked for. Null is silence. */
export function sound(tune) {
  wanted = tune;
  const next = audible() ? tune : null;
  if (next !== (playing?.tune ?? null)) {
    playing?.source.stop();
    playing = next && play(next, true);
  }
  byId("sound").dataset.playing = playing?.tune ?? "";
  byId("sound").classList.toggle("off", !audible());
  put("sound", audible() ? "Sound is on" : "Turn sound on");
}

export const chime = () => audible() && !playing && play("blind", false);

audio.addEventListener("statechange", () => sound(wanted));
addEventListener("click", ({ target }) => {
  if (target === byId("sound")) muted = audible();
  audio.resume();
  sound(wanted);
});
