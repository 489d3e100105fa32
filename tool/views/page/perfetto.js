// Hands the recording to the Perfetto UI. It goes from this window to that one, and is not
// uploaded: see perfetto.dev/docs/visualization/deep-linking-to-perfetto-ui.

const PERFETTO = 'https://ui.perfetto.dev';
const PING_INTERVAL = 100;
const PATIENCE = 60000;

/**
 * Messages to a page that is still loading are lost, so we ask until it answers.
 * @param {Window} perfetto
 * @returns {Promise<void>}
 */
function whenListening(perfetto) {
  const listening = new AbortController();
  const pinging = setInterval(() => perfetto.postMessage('PING', PERFETTO), PING_INTERVAL);
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`${PERFETTO} did not answer`)), PATIENCE);
    addEventListener(
      'message',
      ({ source, origin, data }) => {
        if (source === perfetto && origin === PERFETTO && data === 'PONG') resolve(undefined);
      },
      listening,
    );
  }).finally(() => {
    clearInterval(pinging);
    listening.abort();
  });
}

/**
 * @param {string} url
 * @param {string} title
 */
export async function openInPerfetto(url, title) {
  // Before any waiting, or the browser would take it for an unwanted pop-up.
  const perfetto = open(PERFETTO);
  if (!perfetto) throw new Error('the browser blocked its window; allow pop-ups from this page');
  const response = await fetch(url).catch(() => null);
  if (!response?.ok) {
    perfetto.close();
    throw new Error('`unspool view` has stopped; start it again');
  }
  const [buffer] = await Promise.all([response.arrayBuffer(), whenListening(perfetto)]);
  perfetto.postMessage({ perfetto: { buffer, title, fileName: 'unspool.fxt' } }, PERFETTO, [
    buffer,
  ]);
}
