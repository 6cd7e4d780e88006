"""The plain pages outside Streamlit: signing in and out, invitations and passwords."""
