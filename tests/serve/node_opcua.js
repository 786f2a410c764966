// Another maker's OPC UA server, with history, for test_opcua.py: node node_opcua.js PORT
// Each line of input is a list of [node, value, ms since 1970, status], and is answered with AI900.
const ua = require("node-opcua");
const readline = require("readline");

async function main() {
  const manager = (rootFolder) =>
    new ua.OPCUACertificateManager({ rootFolder, automaticallyAcceptUnknownCertificate: true });
  const server = new ua.OPCUAServer({
    port: Number(process.argv[2]),
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    securityModes: [ua.MessageSecurityMode.SignAndEncrypt],
    serverCertificateManager: manager("pki"),
    userCertificateManager: manager("users"),
    serverCapabilities: { minSupportedSampleRate: 0 }, // or it drops most of a burst
    allowAnonymous: false,
    userManager: { isValidUser: (user, password) => user === "soft" && password === "sensor" },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const plant = space.registerNamespace("urn:plant");
  const nodes = {};
  for (const name of ["FI101", "TI102", "LAB7", "AI900"]) {
    nodes[name] = plant.addVariable({
      organizedBy: space.rootFolder.objects,
      browseName: name,
      nodeId: `s=${name}`,
      dataType: name === "AI900" ? "Float" : "Double",
      minimumSamplingInterval: 0,
    });
    if (name !== "AI900") space.installHistoricalDataNode(nodes[name]);
  }
  await server.start();
  for await (const line of readline.createInterface({ input: process.stdin })) {
    for (const [name, value, time, code] of JSON.parse(line)) {
      const status = ua.getStatusCodeFromCode(code);
      nodes[name].setValueFromSource({ dataType: "Double", value }, status, new Date(time));
    }
    const { value, statusCode, sourceTimestamp } = nodes.AI900.readValue();
    console.log(`AI900 ${JSON.stringify([value.value, statusCode.name, sourceTimestamp])}`);
  }
  process.exit();
}

main();
