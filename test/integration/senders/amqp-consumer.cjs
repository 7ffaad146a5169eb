const { play } = require('./protocol-tracing.cjs');
const amqp = require('amqplib');
const { Pool } = require('pg');

const pool = new Pool({ connectionString: process.env.DATABASE_URL });
const INSERT = 'INSERT INTO payouts (seller, cents) VALUES ($1, $2)';
const insert = (seller) => pool.query(INSERT, [seller, 500]);
const upsert = (seller) => pool.query('INSERT INTO payouts VALUES ($1, $2, $1) ON CONFLICT DO NOTHING', [seller, 500]);

/** Publishes through a fan-out exchange. The first delivery is requeued after its write, if `fails`. */
async function consume({ write, sellers = ['seller-ada'], queues = ['payouts-a'], fails = true, messageId }) {
  const connection = await amqp.connect(`amqp://${process.env.ENDPOINT}`);
  const channel = await connection.createChannel();
  await channel.assertExchange('sales', 'fanout', { autoDelete: true });
  await channel.prefetch(1);
  let [failuresLeft, unacknowledged] = [Number(fails), sellers.length * queues.length];
  let done;
  const finished = new Promise((resolve) => {
    done = resolve;
  });
  for (const queue of queues) {
    await channel.assertQueue(queue, { exclusive: true });
    await channel.bindQueue(queue, 'sales', '');
    await channel.consume(queue, async (message) => {
      await write(String(message.content));
      if (failuresLeft-- > 0) return channel.nack(message);
      channel.ack(message);
      if (--unacknowledged === 0) done();
    });
  }
  for (const seller of sellers) channel.publish('sales', '', Buffer.from(seller), { messageId });
  await finished;
  await connection.close();
}

const sellers = ['seller-ada', 'seller-bo', 'seller-cy'];
play(
  {
    requeued: () => consume({ write: insert, sellers }),
    requeuedWithId: () => consume({ write: insert, messageId: 'payout-ada' }),
    upserted: () => consume({ write: upsert, sellers }),
    several: () => consume({ write: insert, sellers, fails: false }),
    twoQueues: () =>
      consume({ write: insert, queues: ['payouts-a', 'payouts-b'], messageId: 'payout-ada', fails: false }),
  },
  () => pool.end(),
);
