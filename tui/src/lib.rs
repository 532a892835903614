//! Browse, repair and resend failed SQS messages from a terminal.
