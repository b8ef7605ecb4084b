// The dashboard's start.
import { scanChoices } from "address.js";
import { facts } from "cells.js";
import { regularly, start } from "widgets.js";

start();
document.getElementById("find").onformdata = ({ formData }) => scanChoices().forEach((pair) => formData.set(...pair));
addEventListener("beforeunload", () => document.body.classList.add("loading"));
addEventListener("pageshow", () => document.body.classList.remove("loading"));
regularly(async () => {
  if (!facts.run || document.hidden) return;
  // If the server has stopped, the banner on the page's age still works.
  const reply = await fetch("/run").catch(() => null);
  if (reply?.ok && (await reply.json()) !== facts.run) document.getElementById("newer").hidden = false;
});
