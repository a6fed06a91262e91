"use strict";

const element = (id) => document.getElementById(id);
const invitation = location.hash.slice(1);
let session;

async function post(path, message) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify({ session, ...message }) });
  const answer = await response.json();
  if (!response.ok) throw new Error(`The server refused: ${answer.reason}.`);
  return answer;
}

async function ceremony(path, message) {
  const options = await post(path, message);
  const credential = options.user
    ? await navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) })
    : await navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) });
  session = (await post(path, { ...message, credential })).session ?? session;
}

function onClick(button, action) {
  button.onclick = async () => {
    element("problem").textContent = "";
    try {
      await action();
      await show();
    } catch (error) {
      element("problem").textContent = error.message;
    }
  };
}

function addRow(table, texts, label, action) {
  const row = element(table).insertRow();
  for (const text of texts) row.insertCell().textContent = text;
  const cell = row.insertCell();
  if (!label) return;
  const button = cell.appendChild(document.createElement("button"));
  button.textContent = label;
  onClick(button, action);
}

async function show() {
  const { account, keys, waiting } = await post("/keys");
  element("outside").hidden = true;
  element("inside").hidden = false;
  element("asking").hidden = waiting.length === 0;
  element("account").textContent = account;
  for (const table of ["waiting", "keys"]) element(table).replaceChildren();
  for (const id of waiting) addRow("waiting", ["Machine", id], "Approve", () => ceremony("/approve", { id }));
  for (const { kind, id, state } of keys) {
    const revoke = () => confirm("Revoke this key for good?") && post("/revoke", { id });
    addRow("keys", [kind, id, state], state === "revoked" ? "" : "Revoke", revoke);
  }
}

element("register").hidden = !invitation;
onClick(element("register"), () => ceremony("/passkey/register", { invitation }));
onClick(element("login"), () => ceremony("/passkey/login"));
onClick(element("refresh"), () => {});
