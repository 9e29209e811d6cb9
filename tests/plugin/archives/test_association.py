from pynetdicom import AE, build_context
from pynetdicom.dimse_primitives import C_ECHO
from pynetdicom.sop_class import Verification

from petpacs.config.peers import DicomAddress
from petpacs.plugin.archives.associations import associate


def test_the_reactors_poll_cannot_take_a_reply_from_the_caller():
    peer = AE()
    peer.add_supported_context(Verification)
    port = peer.start_server(("127.0.0.1", 0), block=False).server_address[1]
    try:
        address = DicomAddress(ae_title="PEER", host="127.0.0.1", port=port)
        association = associate(AE(), address, None, [build_context(Verification)])
        reply = (1, C_ECHO())
        association.dimse.msg_queue.put(reply)

        assert association.dimse.get_msg(block=False) == (None, None)
        assert association.dimse.get_msg(block=True) == reply
        assert association.send_c_echo().Status == 0
        association.release()
    finally:
        peer.shutdown()
