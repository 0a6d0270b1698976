// in: drivers/nfc/pn533/usb.c
#include <khtui/trial.h>

static int received;

TRIAL_REPLACE(void, pn533_recv_frame, struct pn533 *dev, struct sk_buff *skb, int status)
{
	received = skb ? skb->len : -1;
	dev_kfree_skb_any(skb);
}

static void t_completion_does_not_sleep(struct kunit *test)
{
	struct pn533_usb_phy phy = {};
	u8 frame[6] = {};
	struct urb urb = { .context = &phy, .transfer_buffer = frame, .actual_length = 6 };

	local_bh_disable();	/* the USB core completes an URB in atomic context */
	pn533_recv_response(&urb);
	local_bh_enable();
	KUNIT_EXPECT_EQ(test, received, 6);
}

TRIAL_CASES(KUNIT_CASE(t_completion_does_not_sleep));
