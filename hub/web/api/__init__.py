"""What the dashboard's pages call. It is no public interface: it changes together with them."""
