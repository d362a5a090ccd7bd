const form = document.querySelector("form");
const notice = document.querySelector("[role=alert]");

async function signIn(credential, refusal) {
  const request = { method: "POST", headers: { authorization: `Bearer ${credential.replace(/[^ -~]/g, "?")}` } };
  const response = await fetch("/api/session", request).catch(() => null);
  if (response?.ok) {
    localStorage.setItem("key", (await response.json()).key);
    history.replaceState(null, "", `/${location.hash}`);
    location.reload();
  } else {
    notice.textContent = response ? refusal : "The hub does not answer.";
    notice.hidden = false;
  }
}

function useTicket() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket) {
    history.replaceState(null, "", location.pathname);
    signIn(ticket, "That link has been used, or has expired. Run the command again for a new one.");
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.querySelector("input").value.trim(), "That is not this hub's token.");
});
addEventListener("hashchange", useTicket);
useTicket();
