from pages.widgets.common.fleets import fleet_bar
from pages.widgets.review.listing import show_queue
from pages.widgets.review.names import ask_name

fleet, bar = fleet_bar("Queue", "Every open case of a fleet. None is flagged yet.")
with bar:
    ask_name()
show_queue(fleet)
