"""The tools that the demo's agents choose from, and some tasks for which they did."""

from typing import Any

from arkweb.demo.sender import Sender

_TOOLS = {
    "search_knowledge_base": ("Search the help articles for an answer to a customer's question.", "question"),
    "lookup_order": ("Look up an order's items, status and delivery date by its id.", "order_id"),
    "cancel_order": ("Cancel an order that has not been shipped yet.", "order_id reason"),
    "track_parcel": ("Ask the carrier where a parcel is and when it will be delivered.", "tracking_number"),
    "create_return": ("Start the return of an item, and send the customer a shipping label.", "order_id item reason"),
    "change_address": ("Change the delivery address of an order.", "order_id street city postcode country"),
    "open_ticket": ("Hand a customer's problem over to a person in support.", "customer_id subject details"),
    "send_email": ("Send an email to a customer.", "recipient subject body"),
    "charge_card": ("Charge a customer's saved card to pay for an order.", "customer_id order_id amount currency"),
    "refund_payment": ("Refund a payment to the card, in full or in part.", "charge_id amount reason"),
    "lookup_invoice": ("Find an invoice and the payments made on it.", "invoice_number"),
    "renew_subscription": ("Renew a customer's subscription for another period.", "subscription_id period"),
    "apply_coupon": ("Apply a discount code to an order.", "order_id code"),
    "web_search": ("Search the web for news, prices and reports on a market or a competitor.", "query language"),
    "fetch_page": ("Fetch a web page and return its text.", "url"),
    "read_pdf": ("Read the text and tables of a PDF report.", "url pages"),
    "query_warehouse": ("Run a read-only SQL query on the sales data.", "sql"),
    "draw_chart": ("Draw a chart of a table for a report.", "table kind title"),
}
_TASKS = {
    "What is the status of my order?": "lookup_order",
    "Which help article explains the warranty?": "search_knowledge_base",
    "Pay for the order with the saved card": "charge_card",
    "Find the invoice for last month's payment": "lookup_invoice",
    "Find news on a competitor's prices": "web_search",
    "Get the text of this web page": "fetch_page",
}


def use_catalog(sender: Sender) -> None:
    sender.call("catalog", {"tools": [_definition(name, *about) for name, about in _TOOLS.items()]}, "PUT")
    for task in _TASKS:
        sender.call("catalog/rank", {"query": task, "k": 3})
    outcomes = [{"query": task, "tool": tool, "success": True, "traced": True} for task, tool in _TASKS.items()]
    sender.call("catalog/feedback", {"outcomes": outcomes})


def _definition(name: str, description: str, parameters: str) -> dict[str, Any]:
    properties = {one: {"type": "string", "description": f"The {one.replace('_', ' ')}."} for one in parameters.split()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "inputSchema": schema}
