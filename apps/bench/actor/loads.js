// Three kinds of large state. `/KIND/fill?size=N` makes one, `/KIND/change` changes a little of it, and both answer
// with the digest of what was written. `/KIND/digest` reads it all back, so that the caller can compare.
const { createCipheriv, createHash } = require('node:crypto');
const fs = require('node:fs');

const mebibyte = 1024 * 1024;
const pageBytes = 4096;
const filesPerDirectory = 100;

const sha256 = (data) => createHash('sha256').update(data).digest();
const noise = (seed, bytes) =>
  createCipheriv('aes-256-ctr', sha256(seed), Buffer.alloc(16)).update(Buffer.alloc(bytes));

/** A state of `size` parts. `write` makes one anew from a seed and gives its content, and `read` gives that too. */
function load(name, { write, read }) {
  let size = 0;
  let changes = 0;
  const written = Buffer.alloc(32);

  /** Digests are combined by XOR, so that one part can be taken out again. */
  function toggle(digest, index, content) {
    for (const [place, byte] of createHash('sha256').update(`${index} `).update(content).digest().entries())
      digest[place] ^= byte;
  }

  return {
    [`/${name}/fill`](query) {
      for (; size < Number(query.get('size')); size++) toggle(written, size, write(size, `${name} ${size}`));
      return written.toString('hex');
    },
    [`/${name}/change`]() {
      const index = sha256(`change ${++changes}`).readUInt32LE() % size;
      toggle(written, index, read(index));
      toggle(written, index, write(index, `${name} change ${changes}`));
      return written.toString('hex');
    },
    [`/${name}/digest`]() {
      const found = Buffer.alloc(32);
      for (let index = 0; index < size; index++) toggle(found, index, read(index));
      return found.toString('hex');
    },
  };
}

/** A part is 1 MiB. Half of each page is noise, and half a line of text over and over. */
const buffers = [];
const bufferParts = {
  write(index, seed) {
    buffers[index] ??= Buffer.allocUnsafeSlow(mebibyte);
    const stream = createCipheriv('aes-256-ctr', sha256(seed), Buffer.alloc(16));
    const half = Buffer.alloc(pageBytes / 2);
    for (let page = 0; page < mebibyte; page += pageBytes) {
      stream.update(half).copy(buffers[index], page);
      buffers[index].fill(`${seed}, page ${page}\n`, page + half.length, page + pageBytes);
    }
    return buffers[index];
  },
  read: (index) => buffers[index],
};

/** A part is 1,000 records, of about 250 bytes each on the heap. */
const tables = [];
const heapParts = {
  write(index, seed) {
    const random = noise(seed, 16_000);
    tables[index] = Array.from({ length: 1000 }, (_, row) => ({
      id: index * 1000 + row,
      name: random.toString('hex', row * 16, row * 16 + 12),
      score: random.readUInt32LE(row * 16 + 12) / 7,
      tags: [`group ${row % 17}`, index],
    }));
    return heapParts.read(index);
  },
  read: (index) => JSON.stringify(tables[index]),
};

/** A part is a text file of 0.25 to 4 KiB in the durable directory. */
const directoryOf = (index) => `/data/workspace/${Math.floor(index / filesPerDirectory)}`;
const fileParts = {
  write(index, seed) {
    if (index % filesPerDirectory === 0) fs.mkdirSync(directoryOf(index), { recursive: true });
    const content = noise(seed, 128 << (index % 5)).toString('hex');
    fs.writeFileSync(`${directoryOf(index)}/${index}.txt`, content);
    return content;
  },
  read: (index) => fs.readFileSync(`${directoryOf(index)}/${index}.txt`),
};

module.exports = {
  ...load('buffers', bufferParts),
  ...load('heap', heapParts),
  ...load('workspace', fileParts),
};
