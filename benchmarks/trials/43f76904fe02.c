// in: drivers/usb/serial/keyspan.c
#include <khtui/trial.h>

/* The first port is not bound. The second waits to send its setup again. */
static struct urb *control_urb(struct kunit *test)
{
	static struct keyspan_serial_private s_priv;
	static struct keyspan_port_private p_priv = { .resend_cont = 1 };
	static struct usb_serial_port ports[2];
	static struct usb_serial serial = { .num_ports = 2, .port = { &ports[0], &ports[1] } };
	static struct urb urb = { .context = &serial };

	usb_set_serial_data(&serial, &s_priv);
	usb_set_serial_port_data(&ports[1], &p_priv);
	return &urb;
}

static void t_usa49_passes_an_unbound_port(struct kunit *test)
{
	usa49_glocont_callback(control_urb(test));
	KUNIT_EXPECT_EQ(test, trial_calls(keyspan_usa49_send_setup), 1);
}

static void t_usa67_passes_an_unbound_port(struct kunit *test)
{
	usa67_glocont_callback(control_urb(test));
	KUNIT_EXPECT_EQ(test, trial_calls(keyspan_usa67_send_setup), 1);
}

TRIAL_CASES(KUNIT_CASE(t_usa49_passes_an_unbound_port),
	    KUNIT_CASE(t_usa67_passes_an_unbound_port));
