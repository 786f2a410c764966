// A fleet's devices, and the search among them.

const LISTED = 200; // devices, and as many again at each request for more
const fleet = { devices: [], most: LISTED };

function showFleet() {
  const words = byId("search").value.trim().toLowerCase();
  const found = fleet.devices.filter(([name]) => name.toLowerCase().includes(words));
  found.sort((a, b) => (b[0].toLowerCase() === words) - (a[0].toLowerCase() === words));
  const listed = found.slice(0, fleet.most);
  whenChanged(byId("devices"), [listed, address()], (table) => {
    const rows = listed.map(([device, verdict, concern]) => [link(device, { device }), badge(verdict), inLabWords(concern ?? "")]);
    fillTable(table, ["Device", "Health", "Why"], rows);
    const place = listed.findIndex(([name]) => name === address().device);
    if (place >= 0) table.rows[place + 1].className = "chosen";
  });
  whenChanged(byId("more"), [listed.length, found.length, fleet.devices.length], (node) => {
    node.replaceChildren(`${listed.length.toLocaleString()} of ${fleet.devices.length.toLocaleString()} devices. `);
    if (listed.length < found.length) node.append(button("Show more", showMoreDevices));
  });
}

function showMoreDevices() {
  fleet.most += LISTED;
  showFleet();
}

on("search", "input", showFleet);
on("search", "keydown", (event) => event.key === "Enter" && byId("devices").querySelector("a")?.click());
