// in: drivers/tty/serial/imx.c
#include <khtui/trial.h>

static unsigned int segments_sent;

TRIAL_REPLACE(struct dma_async_tx_descriptor *, dmaengine_prep_slave_sg, struct dma_chan *chan,
	      struct scatterlist *sgl, unsigned int count, enum dma_transfer_direction dir,
	      unsigned long flags)
{
	static struct dma_async_tx_descriptor desc;

	segments_sent = count;
	return &desc;
}

TRIAL_REPLACE(void, dma_async_issue_pending, struct dma_chan *chan) {}

static void send_wrapped_fifo(struct kunit *test, int mapped)
{
	struct imx_port *sport = kunit_kzalloc(test, sizeof(*sport), GFP_KERNEL);
	struct uart_state *state = kunit_kzalloc(test, sizeof(*state), GFP_KERNEL);
	u8 text[12] = {};

	sport->port.state = state;
	sport->port.membase = (void __iomem *)kunit_kzalloc(test, SZ_4K, GFP_KERNEL);
	kfifo_init(&state->port.xmit_fifo, kunit_kzalloc(test, 16, GFP_KERNEL), 16);
	kfifo_in(&state->port.xmit_fifo, text, 12);
	kfifo_skip_count(&state->port.xmit_fifo, 12);
	kfifo_in(&state->port.xmit_fifo, text, 12);
	trial_fail(dma_map_sg, 0, mapped);	/* an IOMMU may merge the two pieces */
	trial_fail(dmaengine_submit, 0, 1);
	imx_uart_dma_tx(sport);
	KUNIT_EXPECT_EQ(test, segments_sent, mapped);
	KUNIT_EXPECT_EQ_MSG(test, sport->dma_tx_nents, 2, "dma_unmap_sg() needs the first count");
}

static void t_mapped_segments_are_sent(struct kunit *test)
{
	send_wrapped_fifo(test, 2);
	send_wrapped_fifo(test, 1);
}

TRIAL_CASES(KUNIT_CASE(t_mapped_segments_are_sent));
