// The peers name no host when they listen, which would open them to the network.
import dns from "node:dns";
import { Server } from "node:net";

const { listen } = Server.prototype;
const { lookup } = dns;
Server.prototype.listen = function (port, ...rest) {
  // They read their port as soon as this returns, so the host must resolve at once.
  dns.lookup = (address, options, done) => done(null, [{ address, family: 4 }]);
  try {
    return listen.call(this, port, "127.0.0.1", ...rest.filter((argument) => typeof argument === "function"));
  } finally {
    dns.lookup = lookup;
  }
};
